// Package rollback sees to the gateway's own state when the embedded engine's data
// has lost changes, by a restore or a repair: no schema id may be given out again,
// and no lost denial may widen anyone's rights.
//
// Damage can take any record of the state's topic, and the rest cannot tell what it
// said. So the state is also kept in a file of its own, outside the journal and the
// segments, from which a repair gets all of it back.
package rollback
