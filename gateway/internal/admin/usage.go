package admin

import (
	"context"
	"strings"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/policy"
	"github.com/mcpgateway/mcp-gateway/telemetry/history"
)

type usageQuery struct {
	timeSpan
	Tenant string `json:"tenant,omitempty" jsonschema:"Only this tenant's calls"`
	By     string `json:"by,omitempty" jsonschema:"What to count by: tenant, group, caller, server, tool, day, hour or minute"`
	CSV    bool   `json:"csv,omitempty" jsonschema:"Return the rows as CSV"`
	// These ask for an allow list, in place of counts.
	AllowList bool   `json:"allow_list,omitempty" jsonschema:"Return the smallest allow list that covers what the tenant has used"`
	Key       string `json:"key,omitempty" jsonschema:"With allow_list: only what its key or user with this name has used"`
}

func (a *Admin) readUsage(ctx context.Context, by operator, q usageQuery) (any, error) {
	if q.AllowList {
		return a.allowList(ctx, by, q)
	}
	if q.Key != "" {
		return nil, wire.Errorf(wire.CodeInvalidParams, `"key" is only for an allow list`)
	}
	tenants, err := by.tenantsOf(q.Tenant)
	if err != nil {
		return nil, err
	}
	h, err := a.openHistory(q.timeSpan)
	if err != nil {
		return nil, err
	}
	usage, err := h.Usage(ctx, history.Dimension(q.By), h.since, h.until, tenants...)
	if err != nil {
		return nil, historyError(err)
	}
	a.hideServers(by, usage)
	report := &usageReport{Usage: usage}
	for _, row := range usage.Rows {
		report.Rows = append(report.Rows, usageRow{UsageRow: row})
	}
	if usage.By == history.ByCaller {
		a.addEmails(ctx, report.Rows)
	}
	if q.CSV {
		report.CSV, report.Rows = usageCSV(usage.By, report.Rows), nil
	}
	return report, nil
}

// hideServers takes out of a report the names of the servers that the operator may not see, and of their tools.
func (a *Admin) hideServers(by operator, usage *history.Usage) {
	hides := a.hiddenServers(by)
	switch {
	case hides == nil:
	case usage.By == history.ByServer:
		usage.Hide(hides)
	case usage.By == history.ByTool:
		servers := a.Snapshots.Settings().Servers
		usage.Hide(func(tool string) bool { return hides(serverOf(tool, servers)) })
	}
}

// serverOf returns the server in server__name. Either part may hold the separator too.
func serverOf(tool string, servers map[string]*snapshot.Server) string {
	for end := len(tool); end > 0; end-- {
		if strings.HasPrefix(tool[end:], policy.Separator) && servers[tool[:end]] != nil {
			return tool[:end]
		}
	}
	server, _, _ := strings.Cut(tool, policy.Separator)
	return server
}

type usageReport struct {
	*history.Usage
	Rows []usageRow `json:"rows"`
	// CSV has the rows in their place, if it was asked for.
	CSV string `json:"csv,omitempty"`
}

type usageRow struct {
	history.UsageRow
	// Email is set for a caller who is a person.
	Email string `json:"email,omitempty"`
}

func (a *Admin) addEmails(ctx context.Context, callers []usageRow) {
	seen, _ := a.People.List(ctx) // the counts are right without them
	emails := map[[3]string]string{}
	for _, p := range seen {
		for _, tenant := range p.Tenants {
			emails[[3]string{tenant, p.Issuer, p.Subject}] = p.Email
		}
	}
	for i, row := range callers {
		if kind := auth.Kind(row.Kind); kind != auth.KindKey && kind != auth.KindUser {
			callers[i].Email = emails[[3]string{row.Tenant, row.Issuer, row.Name}]
		}
	}
}
