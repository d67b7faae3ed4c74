package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/people"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/telemetry"
	"github.com/mcpgateway/mcp-gateway/telemetry/history"
)

// timeSpan is part of the input of an operation that reads the history.
type timeSpan struct {
	Since string `json:"since,omitempty" jsonschema:"An RFC 3339 time, a day such as 2027-01-05, or an age such as 24h or 7d"`
	Until string `json:"until,omitempty" jsonschema:"The end, in the same forms as since. A day is included"`
}

// historySpan is the history, and the bounds of a question to it.
type historySpan struct {
	*history.History
	since, until time.Time
}

func (a *Admin) openHistory(asked timeSpan) (historySpan, error) {
	since, until, err := history.ParseSpan(asked.Since, asked.Until, time.Now())
	if err != nil {
		return historySpan{}, historyError(err)
	}
	h, err := a.Telemetry.History()
	if err != nil {
		return historySpan{}, historyError(err)
	}
	return historySpan{h, since, until}, nil
}

type auditQuery struct {
	timeSpan
	Tenant   string `json:"tenant,omitempty" jsonschema:"Only this tenant's lines"`
	Caller   string `json:"caller,omitempty" jsonschema:"Only lines whose caller is exactly this, or is the person with this email"`
	Kind     string `json:"caller_kind,omitempty" jsonschema:"Only lines of this kind of caller, such as key, user or token"`
	Issuer   string `json:"issuer,omitempty" jsonschema:"Only lines of callers whose token is from this issuer"`
	Person   string `json:"person,omitempty" jsonschema:"Only lines with this caller, email, key's owner or admin, in any letter case"`
	Group    string `json:"group,omitempty" jsonschema:"Only lines of callers in this group"`
	Server   string `json:"server,omitempty" jsonschema:"Only lines about this server"`
	Tool     string `json:"tool,omitempty" jsonschema:"Only lines about this tool, as server__name with the server's own name for it"`
	Outcome  string `json:"outcome,omitempty" jsonschema:"Only lines with this outcome, such as ok or denied; failed and refused stand for several"`
	Calls    bool   `json:"calls,omitempty" jsonschema:"Only the tool calls that usage counts"`
	Without  string `json:"without,omitempty" jsonschema:"Only lines that have no tenant, group, caller, server, or tool of the catalog: give which"`
	Would    string `json:"would,omitempty" jsonschema:"Only calls that a rule which is not enforced would deny, approve or confirm"`
	Contains string `json:"contains,omitempty" jsonschema:"Only lines that have this text. It is slower than the other filters"`
	Limit    int    `json:"limit,omitempty" jsonschema:"How many lines: 50 by default, and 1000 at most"`
	Cursor   string `json:"cursor,omitempty" jsonschema:"The cursor of the page before, with the same filters"`
	CSV      bool   `json:"csv,omitempty" jsonschema:"Return the lines as CSV. The first page has the headings"`
}

func (q auditQuery) check() error {
	outcomes := append(telemetry.OutcomeNames(), history.AnyFailure, history.AnyRefusal)
	if q.Outcome != "" && !slices.Contains(outcomes, q.Outcome) {
		return wire.Errorf(wire.CodeInvalidParams,
			"outcome is %.40q; give one of %s", q.Outcome, strings.Join(outcomes, ", "))
	}
	if !slices.Contains([]config.Action{"", config.Deny, config.Approve, config.Confirm}, config.Action(q.Would)) {
		return wire.Errorf(wire.CodeInvalidParams, "would is %.40q; give deny, approve or confirm", q.Would)
	}
	return nil
}

type auditPage struct {
	Lines []jsontext.Value `json:"lines"`
	// CSV has the lines in their place, if it was asked for.
	CSV string `json:"csv,omitempty"`
	// Cursor leads to older lines.
	Cursor string `json:"cursor,omitempty"`
	// Span is nil if there is no history, and Note then says why.
	*history.Span
	Note string `json:"note,omitempty"`
}

func (a *Admin) searchAudit(ctx context.Context, by operator, q auditQuery) (*auditPage, error) {
	tenants, err := by.tenantsOf(q.Tenant)
	if err := cmp.Or(err, q.check()); err != nil {
		return nil, err
	}
	if _, err := a.Telemetry.History(); errors.Is(err, telemetry.ErrHistoryOff) {
		return &auditPage{Note: err.Error()}, nil
	}
	h, err := a.openHistory(q.timeSpan)
	if err != nil {
		return nil, err
	}
	page, err := a.searchHistory(ctx, h.History, history.Query{
		Since: h.since, Until: h.until, Tenants: tenants,
		Caller: q.Caller, Person: q.Person, Group: q.Group, Server: q.Server, Tool: q.Tool, Outcome: q.Outcome,
		Calls: q.Calls, Without: history.Dimension(q.Without), Would: q.Would, Contains: q.Contains,
		CallerKind: q.Kind, Issuer: q.Issuer, Hides: a.hiddenServers(by), Cursor: q.Cursor, Limit: q.Limit,
	})
	if err != nil {
		return nil, historyError(err)
	}
	answer := &auditPage{Cursor: page.Cursor, Span: &page.Span}
	if q.CSV {
		answer.CSV = auditCSV(page.Lines, q.Cursor == "")
		return answer, nil
	}
	for _, line := range page.Lines {
		answer.Lines = append(answer.Lines, line)
	}
	return answer, nil
}

// searchHistory takes a caller that no line has as a person's email.
func (a *Admin) searchHistory(ctx context.Context, h *history.History, q history.Query) (*history.Page, error) {
	page, err := h.Search(ctx, q)
	if err != nil || len(page.Lines) > 0 || !strings.Contains(q.Caller, "@") {
		return page, err
	}
	seen, err := a.People.List(ctx)
	if err != nil {
		return nil, err
	}
	isAsked := func(tenant string) bool { return slices.Contains(q.Tenants, tenant) }
	seen = slices.DeleteFunc(seen, func(p people.Person) bool {
		return !p.Owns(q.Caller) || q.Tenants != nil && !slices.ContainsFunc(p.Tenants, isAsked)
	})
	if len(seen) > 1 {
		return nil, fmt.Errorf("%w: several people have that email; give a subject from people_list", history.ErrBadQuery)
	}
	if len(seen) == 0 {
		return page, nil
	}
	q.Caller = seen[0].Subject
	return h.Search(ctx, q)
}

func historyError(err error) error {
	if errors.Is(err, history.ErrBadQuery) {
		return wire.Errorf(wire.CodeInvalidParams, "%v", err)
	}
	return wire.Errorf(wire.CodeUnavailable, "%v", err)
}
