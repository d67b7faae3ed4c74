package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/postgres"
)

var roomy = Limits{Retention: 720 * time.Hour, MaxSize: 1 << 30}

// contract is what both databases must do. Each test gets the options of an empty history.
var contract = map[string]func(*testing.T, Options){
	"search agrees with a scan of all lines":     testSearchAgreesWithScan,
	"replicas start at once and share lines":     testReplicasStartAtOnce,
	"lines and usage outlive the process":        testRestart,
	"a quiet gateway fills one block":            testQuietGatewayFillsOneBlock,
	"long lines end a page early":                testLongLines,
	"a batch whose commit was lost counts once":  testRepeatedBatch,
	"a crash is admitted":                        testCrash,
	"being turned off is admitted":               testTurnOff,
	"a damaged block is admitted":                testDamagedBlock,
	"many gaps are summed up":                    testManyGaps,
	"retention deletes lines and keeps usage":    testRetention,
	"a flood pushes out only its own kind":       testFlood,
	"a busy caller pushes out only their own":    testBusyCaller,
	"a later format is left alone":               testLaterFormat,
	"usage is counted by each dimension":         testUsage,
	"each figure of usage leads to its calls":    testUsageAgreesWithSearch,
	"a person is found by each of their names":   testPerson,
	"a hidden server's name reads as unknown":    testHiddenServer,
	"usage is bounded against invented names":    testInventedNames,
	"usage gives up its oldest days to max_size": testUsageMaxSize,
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	for name, test := range contract {
		// The folder's name has the characters that are special in a URI.
		t.Run(name, func(t *testing.T) { test(t, Options{Dir: t.TempDir() + "/a b?c#d%41", Limits: roomy}) })
	}
}

func TestPostgreSQL(t *testing.T) {
	if testing.Short() {
		t.Skip("starts PostgreSQL")
	}
	t.Parallel()
	server := postgres.Start(t)
	for name, test := range contract {
		t.Run(name, func(t *testing.T) { test(t, Options{URL: server.NewDatabase(t), Limits: roomy}) })
	}
	t.Run("an outage is admitted", func(t *testing.T) { testOutage(t, server) })
}

// fixture is a History that closes with the test.
type fixture struct {
	*History
	t    testing.TB
	once sync.Once
}

func open(t testing.TB, o Options) *fixture {
	t.Helper()
	o.Log = slog.New(slog.DiscardHandler)
	h, err := Open(o)
	check.OK(t, err)
	f := &fixture{History: h, t: t}
	t.Cleanup(func() { _ = f.close() }) // Some tests leave the database broken.
	return f
}

// openOld opens a history that began two years ago, so that a test can add old lines.
func openOld(t testing.TB, o Options) *fixture {
	t.Helper()
	f := open(t, o)
	f.find(Query{})
	f.exec(`UPDATE history_meta SET created = $1`, time.Now().AddDate(-2, 0, 0).UnixNano())
	return f
}

func (f *fixture) close() (err error) {
	f.once.Do(func() { err = f.Close(context.Background()) })
	return err
}

func (f *fixture) exec(statement string, args ...any) {
	f.t.Helper()
	_, err := f.db.Exec(statement, args...)
	check.OK(f.t, err)
}

func (f *fixture) count(query string) (n int64) {
	f.t.Helper()
	check.OK(f.t, f.db.QueryRow(query).Scan(&n))
	return n
}

// flush waits until all that was added is written, and pruned if that is due.
func (f *fixture) flush() {
	written := make(chan struct{})
	f.writer.syncs <- written
	<-written
}

func (f *fixture) find(q Query) *Page {
	f.t.Helper()
	f.flush()
	page, err := f.Search(f.t.Context(), q)
	check.OK(f.t, err)
	return page
}

func (f *fixture) usage(by Dimension) *Usage {
	f.t.Helper()
	f.flush()
	usage, err := f.Usage(f.t.Context(), by, time.Time{}, time.Time{})
	check.OK(f.t, err)
	return usage
}

func call(line string) *Entry {
	return &Entry{
		Time: time.Now(), Line: []byte(line), Tenant: "acme", Caller: "ann", Server: "docs", Tool: "search",
		Outcome: "ok", IsCall: true, InCatalog: true, Took: 1500 * time.Microsecond,
	}
}

func callAgo(line string, age time.Duration) *Entry {
	e := call(line)
	e.Time = e.Time.Add(-age)
	return e
}

func linesOf(page *Page) (lines []string) {
	for _, line := range page.Lines {
		lines = append(lines, string(line))
	}
	return lines
}

func causes(span Span) (all []Cause) {
	for _, gap := range span.Gaps {
		all = append(all, gap.Cause)
	}
	return all
}

func testSearchAgreesWithScan(t *testing.T, o Options) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	replicas := []*fixture{openOld(t, o), open(t, o)}
	start := time.Now().Add(-48 * time.Hour)
	var entries []*Entry
	for i := range 1500 {
		e := call(fmt.Sprintf("%d %s", i, pick("red", "green", "blue")))
		e.Kind = Kind(random.IntN(2))
		// Many lines share a time, and the clock often steps back.
		e.Time = start.Add(time.Duration(i/3+random.IntN(3)) * time.Minute)
		e.Tenant = pick("acme", "ann")
		e.Caller = pick("ann", "bob", "", fmt.Sprint("rare", random.IntN(40)))
		e.Tool = pick("search", "read", "")
		e.Outcome = pick("ok", "ok", "denied")
		entries = append(entries, e)
		replicas[random.IntN(2)].Add(e)
	}
	replicas[1].flush()

	for round := range 40 {
		q := Query{
			Tenant: pick("", "", "acme"), Caller: pick("", "ann", "rare7", "nobody"), Tool: pick("", "docs__read"),
			Outcome: pick("", "", "ok", "denied"), Contains: pick("", "", "green"), Limit: 5 + random.IntN(200),
		}
		if round%2 == 0 {
			q.Since = start.Add(time.Duration(random.IntN(300)) * time.Minute)
			q.Until = q.Since.Add(time.Duration(1+random.IntN(200)) * time.Minute)
		}
		want := map[string]time.Time{}
		for _, e := range entries {
			if matches(q, e) {
				want[string(e.Line)] = e.Time
			}
		}
		// Some searches get no time, and so stop after nearly every block.
		allowed := searchTime
		if round%10 == 0 {
			allowed = 0
		}
		newest := time.Now()
		for {
			page, err := replicas[0].search(t.Context(), q, allowed)
			check.OK(t, err)
			check.Equal(t, "gaps", page.Span.Gaps, "[]")
			for _, line := range linesOf(page) {
				at, wanted := want[line]
				if !wanted || at.After(newest) || at.Before(page.Span.Since) || len(page.Lines) > q.Limit {
					t.Fatalf("%+v: %q is not wanted, repeated, out of order, outside the span or over the limit", q, line)
				}
				newest = at
				delete(want, line)
			}
			q.Cursor = page.Cursor
			if q.Cursor == "" {
				break
			}
		}
		check.Equal(t, fmt.Sprintf("lines missed by %+v", q), len(want), 0)
	}
}

func matches(q Query, e *Entry) bool {
	allows := func(want, value string) bool { return want == "" || want == value }
	inTime := q.Since.IsZero() || !e.Time.Before(q.Since) && e.Time.Before(q.Until)
	return inTime && allows(q.Tenant, e.Tenant) && allows(q.Caller, e.Caller) && allows(q.Tool, "docs__"+e.Tool) &&
		allows(q.Outcome, e.Outcome) && strings.Contains(string(e.Line), q.Contains)
}

func testPerson(t *testing.T, o Options) {
	f := open(t, o)
	for line, name := range map[string]func(*Entry) *string{
		"caller":   func(e *Entry) *string { return &e.Caller },
		"email":    func(e *Entry) *string { return &e.Email },
		"owner":    func(e *Entry) *string { return &e.Owner },
		"approver": func(e *Entry) *string { return &e.Approver },
		"tenant":   func(e *Entry) *string { return &e.Tenant },
	} {
		e := call(line)
		*name(e) = "Bo@Example.com"
		f.Add(e)
	}
	found := linesOf(f.find(Query{Person: "bo@example.COM"}))
	check.Equal(t, "lines", slices.Sorted(slices.Values(found)), "[approver caller email owner]")
}

func testHiddenServer(t *testing.T, o Options) {
	f := open(t, o)
	e := call(`{"server":"docs","name":"d__search","original_name":"search","decision":"deny","rule":"long",` +
		`"outcome":"denied","arguments":{"a":1,"a":2},"truncated":["rule"]}`)
	e.Kind, e.Outcome, e.Failed = Refusal, "denied", true
	f.Add(e)
	hides := func(server string) bool { return server == "docs" }
	// The block's filter has neither this tool nor this outcome.
	found := linesOf(f.find(Query{Tool: "d__search", Outcome: "unknown", Without: ByTool, Hides: hides}))
	check.Equal(t, "lines", found, `[{"name":"d__search","outcome":"unknown","arguments":{"a":1,"a":2}}]`)
	for _, q := range []Query{{Server: "docs"}, {Tool: "docs__search"}, {Outcome: "denied"}, {Contains: "docs"}} {
		check.Equal(t, "as stored", len(f.find(q).Lines), 1)
		q.Hides = hides
		check.Equal(t, "when hidden", len(f.find(q).Lines), 0)
	}
	e.Line = []byte(`{"action":"network.refused","server":"docs","outcome":"denied"}`)
	f.Add(e)
	check.Equal(t, "an action", linesOf(f.find(Query{Server: "docs", Hides: hides})), "["+string(e.Line)+"]")
}

func testReplicasStartAtOnce(t *testing.T, o Options) {
	var replicas sync.WaitGroup
	for i := range 6 {
		replicas.Go(func() {
			f := open(t, o)
			f.Add(call(fmt.Sprint(i)))
			check.Equal(t, "the error", f.close(), nil)
		})
	}
	replicas.Wait()
	f := open(t, o)
	page := f.find(Query{})
	check.Equal(t, "lines", slices.Sorted(slices.Values(linesOf(page))), "[0 1 2 3 4 5]")
	check.Equal(t, "gaps", page.Span.Gaps, "[]")
	check.Equal(t, "usage", brief(f.usage(ByTenant).Rows), "[{ acme 6 0 0 9}]")
}

func testRestart(t *testing.T, o Options) {
	before := time.Now()
	first := open(t, o)
	first.Add(call("one"))
	check.OK(t, first.close())
	check.Equal(t, "a line is taken after Close", first.Add(call("late")), false)

	second := open(t, o)
	second.Add(call("two"))
	page := second.find(Query{Since: before.Add(-time.Hour)})
	check.Equal(t, "lines", linesOf(page), "[two one]")
	check.Equal(t, "gaps", causes(page.Span), "[not_recorded]")
	check.Equal(t, "the span begins with the history", page.Span.Since.Before(before), false)
	check.Equal(t, "usage", brief(second.usage(ByTool).Rows), "[{ docs__search 2 0 0 3}]")
}

func testQuietGatewayFillsOneBlock(t *testing.T, o Options) {
	f := open(t, o)
	for i := range 5 {
		f.Add(call(fmt.Sprint(i)))
		f.flush()
	}
	first := f.find(Query{Limit: 2})
	f.Add(call("5"))
	second := f.find(Query{Cursor: first.Cursor})
	check.Equal(t, "the pages", fmt.Sprint(linesOf(first), linesOf(second)), "[4 3] [2 1 0]")
	check.Equal(t, "blocks", f.count(`SELECT COUNT(*) FROM history_blocks`), 1)
}

func testLongLines(t *testing.T, o Options) {
	f := open(t, o)
	for range 300 {
		f.Add(call(strings.Repeat("x", 16<<10)))
	}
	first := f.find(Query{Limit: MaxLimit})
	second := f.find(Query{Limit: MaxLimit, Cursor: first.Cursor})
	check.Equal(t, "lines", []int{len(first.Lines), len(second.Lines)}, "[256 44]")
}

func testRepeatedBatch(t *testing.T, o Options) {
	f := open(t, o)
	f.flush()
	var counter usageCounter
	counter.count(call(""))
	deltas, _ := counter.take()
	b := &batch{writer: 1, number: 1, until: time.Now(), usage: usageRows(deltas, time.Now())}
	for range 2 {
		check.OK(t, f.db.write(t.Context(), func(tx *sql.Tx) error { return b.save(t.Context(), tx, f.db.backend) }))
	}
	check.Equal(t, "usage", brief(f.usage(ByTenant).Rows), "[{ acme 1 0 0 1.5}]")
}

func testLaterFormat(t *testing.T, o Options) {
	first := open(t, o)
	first.flush()
	first.exec(`UPDATE history_meta SET format = 2`)
	second := open(t, o)
	second.Add(call("one"))
	second.flush()
	_, err := second.Search(t.Context(), Query{})
	check.Contains(t, fmt.Sprint(err), "format 2", "upgrade")
	check.Equal(t, "blocks", first.count(`SELECT COUNT(*) FROM history_blocks`), 0)
}

func TestSearchByWouldIsNotMisledByTheCallersValues(t *testing.T) {
	t.Parallel()
	const denied = `"would":"deny","trials":[]`
	f, want := open(t, Options{Dir: t.TempDir(), Limits: roomy}), `{"id":1,`+denied+`,"arguments":{}}`
	for _, line := range []string{
		want,
		`{"id":2,"would":"approve","trials":[]}`,
		`{"id":3,"arguments":{` + denied + `}}`,
		`{"id":4,"seen":{"args.x":{` + denied + `}}}`,
	} {
		f.Add(call(line))
	}
	check.Equal(t, "lines", linesOf(f.find(Query{Would: "deny"})), []string{want})
}

func TestBadQueriesSayWhatToGive(t *testing.T) {
	f := open(t, Options{Dir: t.TempDir(), Limits: roomy})
	now := time.Now()
	_, cursor := f.Search(t.Context(), Query{Cursor: "1.2.3x"})
	_, limit := f.Search(t.Context(), Query{Limit: -1})
	_, order := f.Search(t.Context(), Query{Since: now, Until: now})
	_, by := f.Usage(t.Context(), "name; DROP TABLE history_usage", now, time.Time{})
	_, byMinute := f.Usage(t.Context(), ByMinute, now.Add(-3*time.Hour), time.Time{})
	_, without := f.Search(t.Context(), Query{Without: ByDay})
	_, _, since := ParseSpan("last Tuesday", "", now)
	for want, err := range map[string]error{
		"page before": cursor, "1 to 1000": limit, "earlier": order, "hour or minute": by,
		"for 2 hours": byMinute, "server or tool": without, "24h or 7d": since,
	} {
		check.Contains(t, fmt.Sprint(err), want)
		check.Equal(t, want+" is a bad query", errors.Is(err, ErrBadQuery), true)
	}
}

func TestSpansAreReadAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2027, 1, 12, 10, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"2027-01-05":                "2027-01-05T00:00:00Z 2027-01-06T00:00:00Z",
		"2027-01-05T09:30:00+01:00": "2027-01-05T08:30:00Z 2027-01-05T08:30:00Z",
		"90m":                       "2027-01-12T08:30:00Z 2027-01-12T08:30:00Z",
		"7d":                        "2027-01-05T10:00:00Z 2027-01-05T10:00:00Z",
	} {
		since, until, err := ParseSpan(text, text, now)
		check.OK(t, err)
		check.Equal(t, text, since.UTC().Format(time.RFC3339)+" "+until.UTC().Format(time.RFC3339), want)
	}
}

func TestFarTimesDoNotOverflow(t *testing.T) {
	f := open(t, Options{Dir: t.TempDir(), Limits: roomy})
	f.Add(call("one"))
	since, until, err := ParseSpan("1000-01-01", "9999-12-31", time.Now())
	check.OK(t, err)
	check.Equal(t, "lines", linesOf(f.find(Query{Since: since, Until: until})), "[one]")
	usage, err := f.Usage(t.Context(), ByTenant, since, until)
	check.OK(t, err)
	check.Equal(t, "rows", len(usage.Rows), 1)
}

func TestBadURLIsRefusedWithoutShowingIt(t *testing.T) {
	_, err := Open(Options{URL: "postgres://gateway:hunter2@127.0.0.1:port/db"})
	check.Contains(t, fmt.Sprint(err), "history.url")
	check.Lacks(t, fmt.Sprint(err), "hunter2")
}

// TestStoredFormatIsUnchanged pins the bytes of format 1. A change here needs a new format and a migration.
func TestStoredFormatIsUnchanged(t *testing.T) {
	e := call("{}")
	e.Time = time.Unix(0, 0x0102)
	encoded := appendRecord(nil, e)
	check.Equal(t, "a record", fmt.Sprintf("%q", encoded),
		`"\x02\x01\x00\x00\x00\x00\x00\x00\x03\x04acme\x03ann\x00\x00\x00\x02ok\x04docs\fdocs__search\x00\x02{}"`)
	denied := fields{
		traits: failed | refused, tenant: []byte("acme"), caller: []byte("ann"), server: []byte("docs"),
		tool: []byte("docs__search"), outcome: []byte("denied"),
	}
	check.Equal(t, "the bits", slices.Collect(denied.filterBits()), []int{
		7325, 6964, 10699, 10338, 1785, 1424, 5159, 4798, 9194, 2427, 7948, 1181, 6702, 12223, 5456, 10977,
		1923, 332, 2837, 1246, 3751, 2160, 4665, 3074, 6047, 11186, 8133, 984, 10219, 3070, 17, 5156,
		1012, 3135, 5258, 7381, 9504, 11627, 1462, 3585, 9640, 4905, 170, 7723, 2988, 6445, 1710, 9263,
		11377, 4160, 5135, 10206, 11181, 12156, 4939, 5914, 7905, 3368, 2927, 10678, 10237, 5700, 5259, 722,
		1227, 4458, 11785, 2728, 5959, 9190, 4229, 7460, 4389, 8804, 931, 1250, 5665, 10080, 2207, 6622,
		11208, 11685, 12162, 8543, 9020, 9497, 9974, 6355, 802, 2287, 7868, 1161, 2646, 8227, 1520, 3005,
	})
}

func FuzzRecord(f *testing.F) {
	f.Add(appendRecord(nil, call("{}")))
	f.Add([]byte("12345678\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var r record
		rest, err := r.read(data)
		if err == nil && len(rest) >= len(data) {
			t.Error("reading a record made no progress")
		}
	})
}

func FuzzCursor(f *testing.F) {
	f.Add(position{time: 1 << 60, block: 77, index: 3}.cursor())
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parseCursor(text)
		if err == nil && text != "" && p.cursor() != text {
			t.Errorf("%q was read as %q", text, p.cursor())
		}
	})
}
