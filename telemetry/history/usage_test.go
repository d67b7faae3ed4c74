package history

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

// brief leaves out the kinds and issuers.
func brief(rows []UsageRow) (all []string) {
	for _, r := range rows {
		all = append(all, fmt.Sprintf("{%s %s %d %d %d %v}", r.Tenant, r.Name, r.Calls, r.Failures, r.Refusals, r.TimeMs))
	}
	return all
}

func testUsage(t *testing.T, o Options) {
	f := openOld(t, o)
	earlier := callAgo("", 72*time.Hour)
	earlier.Groups = []string{"support", "staff"}
	failed := call("")
	failed.Failed = true
	failed.Groups = []string{"staff"}
	namesake := call("")
	namesake.Tenant = "zenith"
	namesake.Server = "mail"
	notCall := call("")
	notCall.IsCall = false
	for _, e := range []*Entry{earlier, failed, namesake, notCall} {
		f.Add(e)
	}
	day := func(e *Entry) string { return e.Time.UTC().Format(time.DateOnly) }
	for by, want := range map[Dimension]string{
		ByTenant: "[{ acme 2 1 0 3} { zenith 1 0 0 1.5}]",
		ByGroup:  "[{acme staff 2 1 0 3} {acme support 1 0 0 1.5} {zenith  1 0 0 1.5}]",
		ByCaller: "[{acme ann 2 1 0 3} {zenith ann 1 0 0 1.5}]",
		ByServer: "[{ docs 2 1 0 3} { mail 1 0 0 1.5}]",
		ByTool:   "[{ docs__search 2 1 0 3} { mail__search 1 0 0 1.5}]",
		ByDay:    "[{ " + day(earlier) + " 1 0 0 1.5} { " + day(failed) + " 2 1 0 3}]",
	} {
		check.Equal(t, string(by), brief(f.usage(by).Rows), want)
	}

	since, until, err := ParseSpan(day(earlier), day(earlier), time.Now())
	check.OK(t, err)
	usage, err := f.Usage(t.Context(), ByTenant, since.Add(time.Hour), until)
	check.OK(t, err)
	check.Equal(t, "one day", brief(usage.Rows), "[{ acme 1 0 0 1.5}]")
	check.Equal(t, "its span", usage.Span, Span{Since: since, Until: until})
}

// randomLine is a call, or another line that looks like one, of the last three days.
func randomLine(random *rand.Rand, now time.Time) *Entry {
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	e := call("")
	e.Time = now.Add(-time.Duration(random.Int64N(int64(time.Hour) * []int64{2, 72}[random.IntN(2)])))
	e.Tenant, e.Caller, e.Email = pick("acme", "zenith"), pick("ann", "Ann", "bob", ""), pick("", "bob")
	e.CallerKind, e.Issuer = "key", pick("", "https://one.example", "https://two.example")
	if e.Issuer != "" {
		e.CallerKind = "token"
	}
	e.Line = fmt.Appendf(nil, `{"caller_kind":%q,"issuer":%q}`, e.CallerKind, e.Issuer)
	e.Server, e.Tool = pick("docs", "mail", ""), pick("search", "read")
	e.InCatalog = e.Server != "" && random.IntN(5) > 0
	e.IsCall = random.IntN(5) > 0
	e.Groups = strings.Fields(pick("", "staff", "staff support"))
	e.Outcome = pick("ok", "ok", "error", "denied")
	e.Failed = e.Outcome != "ok"
	if e.Outcome == "denied" {
		e.Kind = Refusal
	}
	return e
}

// callsOf returns the search for the calls that a row counts.
func callsOf(usage *Usage, row UsageRow) Query {
	q := Query{Calls: true, Since: usage.Since, Tenant: row.Tenant, CallerKind: row.Kind, Issuer: row.Issuer, Limit: MaxLimit}
	named := map[Dimension]*string{
		ByTenant: &q.Tenant, ByGroup: &q.Group, ByCaller: &q.Caller, ByServer: &q.Server, ByTool: &q.Tool,
	}[usage.By]
	switch {
	case named == nil:
		q.Since, _ = time.Parse(usage.period.layout, row.Name)
		q.Until = q.Since.Add(time.Duration(usage.period.seconds) * time.Second)
	case row.Name == "" || row.Name == otherName:
		q.Without = usage.By
	default:
		*named = row.Name
	}
	return q
}

func testUsageAgreesWithSearch(t *testing.T, o Options) {
	random := rand.New(rand.NewPCG(3, 4))
	f, now := openOld(t, o), time.Now()
	for range 120 {
		f.Add(randomLine(random, now))
	}
	for timeline, age := range map[Dimension]time.Duration{ByMinute: time.Hour, ByHour: 24 * time.Hour, ByDay: 60 * time.Hour} {
		for _, by := range []Dimension{timeline, ByTenant, ByGroup, ByCaller, ByServer, ByTool} {
			f.flush()
			usage, err := f.Usage(t.Context(), by, now.Add(-age), time.Time{})
			check.OK(t, err)
			check.Equal(t, "the period", usage.period.by, timeline)
			check.Equal(t, "there are rows", len(usage.Rows) > 1, true)
			for _, row := range usage.Rows[:min(len(usage.Rows), 8)] {
				q := callsOf(usage, row)
				for outcome, want := range map[string]int64{"": row.Calls, AnyFailure: row.Failures, AnyRefusal: row.Refusals} {
					q.Outcome = outcome
					check.Equal(t, fmt.Sprintf("the lines of %+v", q), len(f.find(q).Lines), want)
				}
			}
		}
	}
}

func TestLongOutageKeepsTheDaysRightAndAdmitsTheMinutes(t *testing.T) {
	var counter usageCounter
	e, midnight := call(""), time.Unix(days.start(time.Now().Unix()), 0)
	const calls = maxClosed / 2
	for i := range calls {
		e.Time = midnight.Add(time.Duration(i%1000) * time.Minute)
		counter.count(e)
	}
	deltas, gaps := counter.take()
	check.Equal(t, "deltas", len(deltas), maxClosed+5)
	check.Equal(t, "the gap", gaps[0].subject, usageByMinute)
	rows := usageRows(deltas, midnight)
	check.Equal(t, "the calls of the day", rows[len(rows)-1].calls, calls)
}

func testInventedNames(t *testing.T, o Options) {
	f := open(t, o)
	const calls = maxNames + 50
	now := time.Now()
	for i := range calls {
		e := call("")
		e.Time = now
		e.Caller = fmt.Sprint("caller", i)
		e.Tool = fmt.Sprint("invented", i)
		e.InCatalog = false
		f.Add(e)
	}
	for range 2 {
		odd := call("")
		odd.Tenant = "zenith"
		odd.Caller = "a\x00b\xff" + strings.Repeat("c", 5000)
		f.Add(odd)
	}
	check.Equal(t, "tools", brief(f.usage(ByTool).Rows), "[{ _OTHER 10050 0 0 15075} { docs__search 2 0 0 3}]")

	rows := f.usage(ByCaller).Rows
	check.Equal(t, "rows", len(rows), maxUsageRows)
	check.Equal(t, "the callers over the limit", brief(rows)[0], "{acme _OTHER 50 0 0 75}")
	check.Equal(t, "another tenant's caller", rows[1].Name, "a\uFFFDb\uFFFD"+strings.Repeat("c", maxNameSize-4))
	check.Equal(t, "the rows over the limit", brief(rows)[maxUsageRows-1], "{ _OTHER 3 0 0 4.5}")
}

func testUsageMaxSize(t *testing.T, o Options) {
	f := openOld(t, o)
	for days := 200; days > 100; days-- {
		f.Add(callAgo("", time.Duration(days)*24*time.Hour))
	}
	f.flush()
	f.SetLimits(Limits{Retention: roomy.Retention, MaxSize: 40 << 10})
	usage := f.usage(ByDay)
	check.Equal(t, "gaps", causes(usage.Span), "[max_size]")
	if len(usage.Rows) < 20 || len(usage.Rows) > 60 {
		t.Fatalf("%d of 100 days are left", len(usage.Rows))
	}
	check.Equal(t, "the day after the gap", usage.Gaps[0].Until.Add(1).Format(time.DateOnly), usage.Rows[0].Name)
}
