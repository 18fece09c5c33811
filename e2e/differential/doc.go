// Package differential holds Sluice to the answers of Apache Kafka.
//
// A conversation is a function that sends kmsg requests at exact versions. It
// runs once against each server, using whatever ids that server hands out, and
// every response goes into a transcript. The two transcripts must be equal:
//
//	func TestHeartbeatOfAStranger(t *testing.T) {
//		compareVersions(t, kmsg.Heartbeat, func(c *Conversation, version int16) {
//			req := kmsg.NewPtrHeartbeatRequest()
//			req.Group, req.MemberID = c.Name("group"), "stranger"
//			Ask(c.Conn, version, req)
//		})
//	}
//
// [Ask] sends and records. [Start] leaves a request pending, for long polls and
// rebalances; [Conversation.Dial] opens more connections. [Until] repeats a
// request while a server catches up, and records only the last answer. [Try]
// allows for a closed connection. Requests that change Kafka's metadata wait
// until its broker has applied them.
//
// A transcript shows every field of a response, except that:
//   - ids chosen by the server become ordinals, in order of first appearance;
//   - the server's own address and disk space, and times at which the
//     conversation ran, become words;
//   - text meant for people is left out;
//   - lists of structures, partitions and subscribed topics are sorted, unless the protocol gives their order a meaning;
//   - topics, groups and transactions of other conversations are left out;
//   - partitions of which a ShareFetch has nothing to tell are left out;
//   - the [Differences] are masked.
//
// Conversations run in parallel and share both servers, so every name in one
// comes from [Conversation.Name]. A full run also fails if Sluice advertises
// an API version that no conversation compared.
//
// The rules_*_test.go files state what particular clients depend on, and run
// against Sluice alone in a plain go test. The comparisons have the build tag
// interop. To iterate without starting a JVM each
// time, set KAFKA_ORACLE as package oracle describes:
//
//	KAFKA_ORACLE=127.0.0.1:40000 go test -tags interop ./e2e/differential -run TestFetch
//
// A full run repeats itself with the flag -logins, which turns SASL and ACLs on
// in both servers, and again with -tenant too, which holds Sluice's side in two tenants at
// once. The flag -transcript logs Kafka's side of each conversation, and -seed picks
// other random ones.
package differential
