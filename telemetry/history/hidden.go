package history

import (
	"slices"

	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// Some readers must not learn that a server exists. They get a refused call of one of its names as that of a name
// which does not exist. The record is changed before any filter reads it, so that no filter can tell either.

// These are the outcomes of a name that is hidden, and of one that does not exist.
const (
	outcomeDenied  = "denied"
	outcomeUnknown = "unknown"
)

// routeMembers are those that a line has only if its name leads to a server.
var routeMembers = []string{"server", "original_name", "decision", "rule"}

// disguise takes out of a refusal whatever shows that its name is on a hidden server.
func (s *selector) disguise(r *record) {
	if s.hides == nil || string(r.outcome) != outcomeDenied && string(r.outcome) != outcomeUnknown {
		return
	}
	line := wire.Raw(r.line)
	if len(r.server) > 0 && s.hides(string(r.server)) && !hadServer(line) {
		r.server, r.outcome = nil, []byte(outcomeUnknown)
		r.traits &^= inCatalog
		if len(r.tool) > 0 {
			r.tool = []byte(line.Get("name").Text())
		}
		removeRoute(line)
	}
	if string(r.outcome) != outcomeUnknown {
		return
	}
	// A call without arguments is recorded with empty ones only if its name exists.
	if arguments := line.Get("arguments"); arguments.IsObject() && arguments.Empty() {
		line.Delete("arguments")
	}
	r.line = line.Bytes()
}

// hadServer reports a line from when its tenant could use the server: an action, or a refusal by a rule or a person.
func hadServer(line *wire.Value) bool {
	code, hasCode := line.Get("error_code").Int()
	return line.Get("action") != nil || line.Get("error") != nil && (!hasCode || code == wire.CodeForbidden)
}

func removeRoute(line *wire.Value) {
	line.Set("outcome", wire.String(outcomeUnknown))
	for _, member := range routeMembers {
		line.Delete(member)
	}
	isOfRoute := func(member *wire.Value) bool { return slices.ContainsFunc(routeMembers, member.Is) }
	if truncated := slices.DeleteFunc(slices.Collect(line.Get("truncated").All()), isOfRoute); len(truncated) > 0 {
		line.Set("truncated", wire.Array(truncated...))
	} else {
		line.Delete("truncated")
	}
}

// stored returns the fields that a selected record has in its block's filter, which knows of no disguise.
func (s *selector) stored() *fields {
	want := s.want
	outcomeFits := len(want.outcome) == 0 || string(want.outcome) == outcomeUnknown
	if s.hides != nil && outcomeFits && len(want.server) == 0 && want.traits&inCatalog == 0 {
		want.tool, want.outcome = nil, nil
	}
	return &want
}
