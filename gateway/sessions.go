package gateway

import (
	"time"

	"github.com/sluice/sluice/gateway/internal/session"
)

// openSessions loads the console's logins.
func (s *service) openSessions() error {
	c := s.config.Console
	sessions, err := session.Open(s.state, session.Lifetimes{Idle: time.Duration(c.SessionIdleTimeout), Total: time.Duration(c.SessionLifetime)}, s.logger)
	if err != nil {
		return err
	}
	s.onClose(func() error { sessions.Close(); return nil })
	s.users.OnAnyDelete(sessions.EndUser)
	s.watchLimits(sessions.Limit)
	s.backend.Sessions = sessions
	return nil
}
