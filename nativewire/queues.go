package nativewire

import "strconv"

// MaxJobs bounds the jobs that one TakeJobs asks for, and the verdicts of one SettleJobs.
const MaxJobs = 1000

// QueueHeartbeat joins a share group at epoch 0, leaves it at epoch -1, and
// otherwise keeps the member alive. GroupAssigned answers it.
type QueueHeartbeat struct {
	Group  string
	Member Member
	Topics []string
}

func (m *QueueHeartbeat) fields(c *codec) {
	c.str(&m.Group)
	m.Member.fields(c)
	c.strs(&m.Topics)
}

// TakeJobs locks records for a member of a share group, and waits if there are
// none. The locks end with the connection at the latest.
type TakeJobs struct {
	Group     string
	MemberID  string
	MaxJobs   uint32
	MaxWaitMs uint32
	// From is the member's whole assignment.
	From []Assignment
}

func (m *TakeJobs) fields(c *codec) {
	c.str(&m.Group)
	c.str(&m.MemberID)
	c.u32(&m.MaxJobs)
	c.u32(&m.MaxWaitMs)
	structs(c, &m.From)
}

// JobsTaken answers TakeJobs. It lists only the partitions that have jobs or have failed.
type JobsTaken struct {
	// LockMs is how much longer the jobs are locked.
	LockMs     uint32
	Partitions []PartitionJobs
}

func (m *JobsTaken) fields(c *codec) {
	c.u32(&m.LockMs)
	structs(c, &m.Partitions)
}

// PartitionJobs is what a TakeJobs found in one partition. It can have both jobs and an error.
type PartitionJobs struct {
	Topic     string
	TopicID   TopicID
	Partition uint32
	Error     Option[string]
	Jobs      []Job
}

func (m *PartitionJobs) fields(c *codec) {
	c.str(&m.Topic)
	c.raw(m.TopicID[:])
	c.u32(&m.Partition)
	c.optStr(&m.Error)
	structs(c, &m.Jobs)
}

// Job is a record that is locked for one member.
type Job struct {
	// DeliveryCount is 1 the first time.
	DeliveryCount uint16
	Record        Record
}

func (m *Job) fields(c *codec) {
	c.u16(&m.DeliveryCount)
	m.Record.fields(c)
}

// Action is what is to be done with a job. The numbers are those of Kafka's acknowledgements.
type Action uint32

// The actions.
const (
	// Finish says that the job is done.
	Finish Action = 1
	// Release offers the job to the group again.
	Release Action = 2
	// Reject says that the job can never be done.
	Reject Action = 3
	// Renew starts the time of the job's lock again.
	Renew Action = 4
)

func (a Action) String() string {
	if a < Finish || a > Renew {
		return "action " + strconv.FormatUint(uint64(a), 10)
	}
	return [...]string{Finish: "Finish", Release: "Release", Reject: "Reject", Renew: "Renew"}[a]
}

// Verdict is an action on the job at a position.
type Verdict struct {
	Job    Position
	Action Action
}

func (m *Verdict) fields(c *codec) {
	m.Job.fields(c)
	c.u32((*uint32)(&m.Action))
}

// SettleJobs acts on jobs that were taken on the same connection.
type SettleJobs struct {
	Group    string
	MemberID string
	Verdicts []Verdict
}

func (m *SettleJobs) fields(c *codec) {
	c.str(&m.Group)
	c.str(&m.MemberID)
	structs(c, &m.Verdicts)
}

// JobsSettled answers SettleJobs.
type JobsSettled struct {
	// LockMs is how much longer the renewed jobs are locked.
	LockMs uint32
	// Errors has one entry for each verdict, in their order.
	Errors []Option[string]
}

func (m *JobsSettled) fields(c *codec) {
	c.u32(&m.LockMs)
	list(c, &m.Errors, (*codec).optStr)
}

// AlterGroupConfig changes a group's settings, all or none. The group need not exist yet.
type AlterGroupConfig struct {
	Group   string
	Configs []TopicConfigEntry
}

func (m *AlterGroupConfig) fields(c *codec) {
	c.str(&m.Group)
	structs(c, &m.Configs)
}
