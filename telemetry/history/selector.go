package history

import (
	"bytes"
	"slices"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// These stand for several outcomes in a Query.
const (
	AnyFailure = "failed"
	AnyRefusal = "refused"
)

// Query selects lines. A field that is empty selects all.
type Query struct {
	// Since is included and Until is not.
	Since, Until time.Time
	// These must be equal to the line's. Tool is server__name. Outcome may also be AnyFailure or AnyRefusal.
	Tenant, Caller, Server, Tool, Outcome string
	// CallerKind and Issuer must be equal to the line's too.
	CallerKind, Issuer string
	// Tenants are those of which the line's must be one.
	Tenants []string
	// Person is the line's caller, email, owner or approver, in any letter case.
	Person string
	// Group is one of the caller's groups.
	Group string
	// Calls selects the lines that usage counts, and takes Tool as usage does: for one that was in the catalog.
	Calls bool
	// Without selects the lines that have no name in this dimension.
	Without Dimension
	// Contains is text that the line's JSON must have.
	Contains string
	// Would selects the calls that a rule which is not enforced would have given this action.
	Would string
	// Hides, if set, reports the servers whose refused names must look like names that do not exist.
	Hides func(server string) bool
	// Cursor is that of the page before.
	Cursor string
	Limit  int
}

// lacks tells, for each dimension, whether usage has no name for a line.
var lacks = map[Dimension]func(*record) bool{
	ByTenant: func(r *record) bool { return len(r.tenant) == 0 },
	ByGroup:  func(r *record) bool { return len(r.groups) == 0 },
	ByCaller: func(r *record) bool { return len(r.caller) == 0 },
	ByServer: func(r *record) bool { return len(r.server) == 0 },
	ByTool:   func(r *record) bool { return r.traits&inCatalog == 0 },
}

// selector tests records against a Query, but for their times.
type selector struct {
	// want has the person as its first alias.
	want                   fields
	tenants                []string
	kind, issuer           string
	group, contains, would []byte
	lacks                  func(*record) bool
	hides                  func(server string) bool
}

func newSelector(q Query) (selector, error) {
	s := selector{tenants: q.Tenants, contains: []byte(q.Contains), lacks: lacks[q.Without], want: fields{
		tenant: []byte(q.Tenant), caller: []byte(q.Caller), server: []byte(q.Server), tool: []byte(q.Tool),
		aliases: [3][]byte{[]byte(q.Person)},
	}}
	s.kind, s.issuer, s.hides = q.CallerKind, q.Issuer, q.Hides
	if q.Without != "" && s.lacks == nil {
		return s, badQueryf("without is %.40q; give tenant, group, caller, server or tool", q.Without)
	}
	if len(q.Tenants) == 1 && q.Tenant == "" {
		s.want.tenant = []byte(q.Tenants[0]) // so that the filters can skip blocks
	}
	switch q.Outcome {
	case AnyFailure:
		s.want.traits = failed
	case AnyRefusal:
		s.want.traits = failed | refused
	default:
		s.want.outcome = []byte(q.Outcome)
	}
	if q.Calls {
		s.want.traits |= isCall
	}
	if q.Calls && q.Tool != "" {
		s.want.traits |= inCatalog
	}
	if q.Group != "" {
		s.group = appendGroupHash(nil, q.Group)
	}
	if q.Would != "" {
		s.would = []byte(`"would":"` + q.Would + `","trials":`)
	}
	return s, nil
}

func (s *selector) selects(r *record) bool {
	allows := func(want, value []byte) bool { return len(want) == 0 || bytes.Equal(want, value) }
	return r.traits&s.want.traits == s.want.traits &&
		allows(s.want.caller, r.caller) &&
		allows(s.want.tool, r.tool) &&
		allows(s.want.server, r.server) &&
		allows(s.want.tenant, r.tenant) &&
		allows(s.want.outcome, r.outcome) &&
		(s.tenants == nil || slices.Contains(s.tenants, string(r.tenant))) &&
		(len(s.want.aliases[0]) == 0 || r.names(s.want.aliases[0])) &&
		(s.group == nil || r.hasGroup(s.group)) &&
		(s.lacks == nil || s.lacks(r)) &&
		bytes.Contains(r.line, s.contains) &&
		r.lineHas("caller_kind", s.kind) && r.lineHas("issuer", s.issuer) &&
		(s.would == nil || bytes.Contains(beforeCallersValues(r.line), s.would))
}

// lineHas reports whether a member of the line is a text. The empty text stands for any.
func (r *record) lineHas(member, text string) bool {
	return text == "" || wire.Raw(r.line).Get(member).Text() == text
}

func (r *record) names(person []byte) bool {
	isPerson := func(name []byte) bool { return bytes.EqualFold(name, person) }
	return isPerson(r.caller) || slices.ContainsFunc(r.aliases[:], isPerson)
}

func (r *record) hasGroup(hash []byte) bool {
	for group := range slices.Chunk(r.groups, groupHashSize) {
		if bytes.Equal(group, hash) {
			return true
		}
	}
	return false
}

// beforeCallersValues returns the part of a line in which no member can be the caller's.
func beforeCallersValues(line []byte) []byte {
	line, _, _ = bytes.Cut(line, []byte(`,"seen":`))
	line, _, _ = bytes.Cut(line, []byte(`,"arguments":`))
	return line
}
