package config

import "time"

// Console says what the web console allows.
type Console struct {
	// Changes lets it write records, and change topics and offsets. If nil, it does so with
	// logins on, and otherwise only for a browser on the server's own machine.
	Changes *bool `toml:"changes" env:"CHANGES"`
	// A session ends after SessionIdleTimeout without a click or a key, and SessionLifetime after its login.
	SessionIdleTimeout Duration `toml:"session_idle_timeout" env:"SESSION_IDLE_TIMEOUT"`
	SessionLifetime    Duration `toml:"session_lifetime" env:"SESSION_LIFETIME"`
}

func (c Console) problems() []error {
	const second, year = Duration(time.Second), Duration(365 * 24 * time.Hour)
	return []error{
		within("console.session_idle_timeout", c.SessionIdleTimeout, second, year),
		within("console.session_lifetime", c.SessionLifetime, second, year),
	}
}
