package http

import (
	"net/http"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// userInfo is what the console's header and navigation are drawn from.
type userInfo struct {
	// Name is "" with logins off. It is a member's short name.
	Name   string `json:"name"`
	Tenant string `json:"tenant"`
	// UseIntervalMs is how often the page should tell of its reader's clicks. It is 0 without a session.
	UseIntervalMs int64 `json:"useIntervalMs"`
	// Pages says, by their paths, which of the pages that need a right are of any use to the user.
	Pages map[string]bool `json:"pages"`
	// WhyNoChanges is "" if the console makes changes.
	WhyNoChanges    string `json:"whyNoChanges"`
	MayCreateTopics bool   `json:"mayCreateTopics"`
	AllowsFaults    bool   `json:"allowsFaults"`
}

// describeUser asks the ACLs directly, since looking at a menu is no attempt that the audit trail should show.
func (s *Server) describeUser(r *http.Request) userInfo {
	who := principalOf(r)
	rights := who.Rights
	describes := rights.Cluster(kmsg.ACLOperationDescribe)
	creates := rights.Cluster(kmsg.ACLOperationCreate) || rights.AnyTopic(kmsg.ACLOperationCreate)
	seesTopics := rights.AnyTopic(kmsg.ACLOperationDescribe)
	info := userInfo{Tenant: who.Tenant.Name(), WhyNoChanges: s.whyNoChanges(r), Pages: map[string]bool{
		"":        describes,
		"topics":  seesTopics || creates,
		"schemas": seesTopics,
		"groups":  rights.Any(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup),
		"clients": describes,
		"quotas":  rights.Cluster(kmsg.ACLOperationDescribeConfigs),
		"tenants": describes && s.Config.Logins(),
		"limits":  describes && who.Tenant == nil,
		"bucket":  describes && who.Tenant == nil && s.Metrics.ReadBucket() != nil,
		"audit":   rights.Cluster(kmsg.ACLOperationRead) && s.Audit != nil,
		"faults":  rights.Cluster(kmsg.ACLOperationAlter) && s.Config.AllowFaults,
	}}
	info.MayCreateTopics = creates && info.WhyNoChanges == ""
	info.AllowsFaults = s.Config.AllowFaults
	if s.Config.Logins() {
		info.Name, _ = who.Tenant.Short(who.Name)
	}
	if loginOf(r).secret != "" {
		info.UseIntervalMs = s.Sessions.UseInterval().Milliseconds()
	}
	return info
}

// serverInfo needs no login. A 401's challenges and a follower's metrics tell as much.
type serverInfo struct {
	TakesTokens bool `json:"takesTokens"`
	// Following is set while the server waits for the lead on a bucket.
	Following *following `json:"following"`
}

type following struct {
	URL    string `json:"url"`
	Leader string `json:"leader"`
	Reason string `json:"reason"`
}

func (s *Server) describeServer() serverInfo {
	info := serverInfo{TakesTokens: s.Issuer != nil}
	if reason, bucket := s.waiting.Load(), s.Metrics.ReadBucket(); reason != nil && bucket != nil {
		info.Following = &following{bucket.URL, bucket.Leader, (*reason).Error()}
	}
	return info
}
