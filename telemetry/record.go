package telemetry

import (
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// Record is all that is known of one request. Its owner fills it in as the
// request goes, and leaves empty what does not apply. No field may hold a credential.
type Record struct {
	// Action marks an admin's decision, such as "approval.grant", in place of a
	// request. It is set before Begin, and the record goes to the audit log alone.
	Action string
	// Method is empty for a request that was refused before it was read.
	Method   string
	ID       *wire.Value
	Revision wire.Revision
	// Transport is empty for a request from inside the process.
	Transport config.Transport
	// Session is a hash of the session's id, never the id.
	Session string
	// Address is the client's, with or without a port.
	Address string

	// Tenant and Server become metric labels, so they must be names from the configuration.
	Tenant, Caller, Server string
	// CallerKind and Issuer tell apart callers of one name, such as a key and a token's subject.
	CallerKind, Issuer string
	// Email and FullName are a person's, as their provider gives them, and Client is their MCP client.
	Email, FullName, Client string
	// Owner is the person whom the caller's key names, or the key that an action is about.
	Owner string
	// As names the key, user or email as which an admin tried the call.
	As string
	// Groups are the caller's groups. The history counts usage by them.
	Groups []string
	// Scopes and EmailVerified are what else a rule can read of the caller.
	Scopes        []string
	EmailVerified bool
	// Agent names the agent whose endpoint was called, if any. It is a label too.
	Agent string
	// Name is the name or URI that the client asked for.
	Name string
	// Original is the server's own name for it. It is set only for what is in
	// the catalog. Without it, Name is text that the caller made up, and never becomes a label.
	Original string

	// Decision is what policy said, and Rule is the rule that said it.
	Decision, Rule string
	// Trials are what rules that are not enforced would have done, the strongest action first.
	Trials []Trial
	// Labels are those that the request has brought its caller.
	Labels []string
	// Seen lists the labels that the caller had before, each with its source. It is nil if they were not read.
	Seen *wire.Value
	// Approval is the id of the approval that the call needs, and Approver is who decided it.
	Approval, Approver string

	Outcome Outcome
	// Status is the HTTP status of a refusal.
	Status int
	// Code and Message are those of the error.
	Code    int
	Message string
	// Cached reports that the result came from the cache.
	Cached bool
	// Arguments go to the audit log if it asks for them, and nowhere else.
	Arguments *wire.Value

	// began counts from Telemetry.epoch.
	began, took time.Duration
	// audit holds the audit settings at Begin, or nil if audit was off.
	audit    *config.Audit
	incoming incomingContext
	span     trace.Span
	// summary is set in the record that stands for many refusals.
	summary *summary
}

// Trial is what one rule that is not enforced would have done.
type Trial struct {
	Action config.Action `json:"action"`
	// Rule is the rule's name or place in the configuration. It becomes a metric label.
	Rule   string `json:"-"`
	Detail string `json:"rule"`
}

// other replaces a label value that a peer made up, or that is over the limit on distinct values.
const other = "_OTHER"

// routineMethods has every method that may be a label. The value is true for a routine method, such as
// a list or a ping, which is audited only when it is refused.
var routineMethods = map[string]bool{
	wire.CallTool: false, wire.GetPrompt: false, wire.ReadURI: false, wire.Complete: false,
	wire.Subscribe: false, wire.Unsubscribe: false, wire.Listen: false,
	wire.UpdateTask: false, wire.CancelTask: false, wire.AwaitTask: false,
	wire.GetSkill: false, wire.ReadDirectory: false, wire.PollEvents: false, wire.StreamEvents: false,

	wire.Initialize: true, wire.Discover: true, wire.Ping: true, wire.SetLogLevel: true,
	wire.GetTask: true, wire.ListTasks: true,
	wire.Kinds[wire.Tools].List: true, wire.Kinds[wire.Prompts].List: true,
	wire.Kinds[wire.Resources].List: true, wire.Kinds[wire.Templates].List: true,
	wire.Kinds[wire.Skills].List: true, wire.Kinds[wire.Events].List: true,
	wire.Initialized: true, wire.Cancelled: true, wire.Progress: true, wire.RootsChanged: true,
}

func methodLabel(method string) string {
	if _, known := routineMethods[method]; known {
		return method
	}
	return other
}

// audited reports whether r gets a line in the audit log.
func (r *Record) audited() bool {
	routine := routineMethods[r.Method] || strings.HasPrefix(r.Method, "notifications/")
	return !routine || r.Outcome.Refused() || r.Action != ""
}

// auditedArguments tells a call that had no arguments from a request whose arguments are not recorded.
func (r *Record) auditedArguments() *wire.Value {
	if _, isCall := wire.CalledKinds[r.Method]; isCall && r.Arguments == nil && r.Action == "" && r.Decision != "" {
		return wire.Object()
	}
	return r.Arguments
}

// target returns the name of the tool or prompt if it is in the catalog, and so is safe as a label.
func (r *Record) target() string {
	if r.Original == "" || r.Outcome == Unknown || !hasTarget(r.Method) {
		return ""
	}
	return r.Name
}

func hasTarget(method string) bool { return method == wire.CallTool || method == wire.GetPrompt }
