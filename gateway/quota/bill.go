package quota

import "time"

// Bill is where the costs of one request go. The zero value charges nobody.
type Bill struct {
	Protocol Protocol
	// Client is the client's account, and Group that of the group which a read
	// names. Either may be nil.
	Client, Group *Account
}

// Charge takes an amount from the budgets, in the kind's unit.
func (b Bill) Charge(k Kind, amount int) {
	b.Client.Charge(b.Protocol, k, amount)
	b.Group.Charge(b.Protocol, k, amount)
}

// CountsTime reports whether ChargeTime does anything, so that a caller need not
// read the clock for nothing.
func (b Bill) CountsTime() bool { return b.Client.Limits(Time) }

// ChargeTime charges for the work done since start.
func (b Bill) ChargeTime(start time.Time) { b.Client.ChargeTime(b.Protocol, start) }

// Wait returns how long it is until neither account has a debt of those kinds.
func (b Bill) Wait(of ...Kind) Throttle {
	return b.Client.Wait(b.Protocol, of...).Or(b.Group.Wait(b.Protocol, of...))
}

// ReadLimit is the most that one read should return.
func (b Bill) ReadLimit() int32 { return min(b.Client.ReadLimit(), b.Group.ReadLimit()) }
