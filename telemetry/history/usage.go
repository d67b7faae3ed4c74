package history

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxUsageRows is how many rows a report has. The last stands for all that have fewer calls.
const maxUsageRows = 10_000

// Dimension is what usage is counted by.
type Dimension string

// The dimensions. All but those of time are stored, so they must not change.
const (
	ByTenant Dimension = "tenant"
	ByGroup  Dimension = "group"
	ByCaller Dimension = "caller"
	ByServer Dimension = "server"
	ByTool   Dimension = "tool"
	ByDay    Dimension = "day"
	ByHour   Dimension = "hour"
	ByMinute Dimension = "minute"
)

// groupings give, for each dimension, the stored rows that it sums and the columns that name a row of the report.
var groupings = map[Dimension]struct {
	stored              Dimension
	began, tenant, name string
}{
	ByTenant: {ByTenant, "0", "''", "tenant"},
	ByGroup:  {ByGroup, "0", "tenant", "name"},
	ByCaller: {ByCaller, "0", "tenant", "name"},
	ByServer: {ByServer, "0", "''", "name"},
	ByTool:   {ByTool, "0", "''", "name"},
	ByDay:    {ByTenant, "began", "''", "''"},
	ByHour:   {ByTenant, "began", "''", "''"},
	ByMinute: {ByTenant, "began", "''", "''"},
}

// Usage is a report of tool calls.
type Usage struct {
	By Dimension `json:"by"`
	// Rows are in the order of their times, or else have the most calls first.
	Rows []UsageRow `json:"rows"`
	Span

	tenants []string
	period  period
}

// UsageRow counts the calls of one tenant, group, caller, server, tool or period.
type UsageRow struct {
	// Tenant is set for a group or a caller, whose name is unique only within its tenant.
	Tenant string `json:"tenant,omitempty"`
	Name   string `json:"name"`
	// Kind and Issuer are set for a caller, since a key and the subjects of two issuers may all have one name.
	Kind     string `json:"kind,omitempty"`
	Issuer   string `json:"issuer,omitempty"`
	Calls    int64  `json:"calls"`
	Failures int64  `json:"failures"`
	// Refusals are the failures that the gateway did not let through.
	Refusals int64 `json:"refusals"`
	// TimeMs is the sum of the times of the calls that it let through.
	TimeMs float64 `json:"time_ms"`
}

// Usage counts the calls of the whole minutes, hours or days of UTC that the span touches: the shortest that
// reach back to since. A zero since or until sets no bound. If tenants are given, it counts only their calls.
func (h *History) Usage(ctx context.Context, by Dimension, since, until time.Time, tenants ...string) (*Usage, error) {
	if _, known := groupings[by]; !known {
		return nil, badQueryf("by is %.40q; give tenant, group, caller, server, tool, day, hour or minute", by)
	}
	if err := checkOrder(since, until); err != nil {
		return nil, err
	}
	now := time.Now()
	p, err := periodFor(by, since, now)
	if err != nil {
		return nil, err
	}
	if !since.IsZero() {
		since = time.Unix(p.start(since.Unix()), 0)
	}
	if !until.IsZero() {
		until = time.Unix(p.start(until.Add(-1).Unix())+p.seconds, 0)
	}
	usage := &Usage{By: by, Rows: []UsageRow{}, tenants: tenants, period: p}
	span, err := h.run(ctx, query{
		since:  since,
		until:  until,
		oldest: time.Unix(p.firstKept(now), 0),
		// Usage is counted before lines are dropped, and outlasts them.
		concerns: func(gap storedGap) bool {
			return gap.cause == CauseOff || gap.subject == usageShare || gap.subject == usageByMinute && p != days
		},
		read: usage.read,
	})
	if err != nil {
		return nil, err
	}
	usage.Span = span
	return usage, nil
}

func (u *Usage) read(ctx context.Context, tx *sql.Tx, report *spanReport) error {
	if report.since >= report.until {
		return nil
	}
	grouping := groupings[u.By]
	values := []any{
		u.period.seconds, string(grouping.stored),
		u.period.start(timeAt(report.since).Unix()), timeAt(report.until - 1).Unix(),
	}
	var marks []string
	for _, tenant := range u.tenants {
		values = append(values, storable(tenant))
		marks = append(marks, fmt.Sprintf("$%d", len(values)))
	}
	ofTenants := ""
	if len(marks) > 0 {
		ofTenants = "AND tenant IN (" + strings.Join(marks, ", ") + ")"
	}
	// The rows beyond the limit get one rank, and so are summed into one.
	statement := fmt.Sprintf(`
		WITH sums AS (
			SELECT %s AS began, %s AS tenant, %s AS name,
				SUM(calls) AS calls, SUM(failures) AS failures, SUM(refusals) AS refusals, SUM(micros) AS micros
			FROM history_usage WHERE seconds = $1 AND dimension = $2 AND began BETWEEN $3 AND $4 %[5]s GROUP BY 1, 2, 3
		), ranked AS (
			SELECT *, ROW_NUMBER() OVER (ORDER BY began, calls DESC, tenant, name) AS place FROM sums
		)
		SELECT CASE WHEN place < %[4]d THEN place ELSE %[4]d END, COUNT(*),
			MIN(began), MIN(tenant), MIN(name), SUM(calls), SUM(failures), SUM(refusals), SUM(micros)
		FROM ranked GROUP BY 1 ORDER BY 1`,
		grouping.began, grouping.tenant, grouping.name, maxUsageRows, ofTenants)
	type sum struct {
		storedUsage
		place, merged int64
	}
	columns := func(s *sum) []any {
		return []any{&s.place, &s.merged, &s.began, &s.tenant, &s.name, &s.calls, &s.failures, &s.refusals, &s.micros}
	}
	sums, err := selectAll(ctx, tx, columns, statement, values...)
	if err != nil {
		return err
	}
	for _, s := range sums {
		row := UsageRow{Tenant: s.tenant, Name: s.name, Calls: s.calls, Failures: s.failures, Refusals: s.refusals}
		row.TimeMs = float64(s.micros) / 1000
		if u.By == u.period.by {
			row.Name = time.Unix(s.began, 0).UTC().Format(u.period.layout)
		}
		if s.merged > 1 {
			row.Tenant = ""
			row.Name = otherName
		}
		if u.By == ByCaller {
			row.Name, row.Kind, row.Issuer = splitCaller(row.Name)
		}
		u.Rows = append(u.Rows, row)
	}
	return nil
}

// Hide counts some rows of a report by server or tool with the names that do not exist.
func (u *Usage) Hide(hides func(name string) bool) {
	other := UsageRow{Name: otherName}
	var rows []UsageRow
	for _, row := range u.Rows {
		if row.Name != otherName && !hides(row.Name) {
			rows = append(rows, row)
			continue
		}
		other.Calls += row.Calls
		other.Failures += row.Failures
		other.Refusals += row.Refusals
		other.TimeMs += row.TimeMs
	}
	if other.Calls > 0 {
		rows = append(rows, other)
	}
	slices.SortFunc(rows, func(a, b UsageRow) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Name, b.Name))
	})
	u.Rows = rows
}
