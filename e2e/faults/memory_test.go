package faults

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
)

// scaled returns a size or a count for the gateway's memory, which in the short run is a quarter.
func scaled(n int) int { return n / sized(4, 1) }

const refusalLine = "no memory to spare"

// office is one tenant's callers at a gateway with 512 MiB, with a server that is fine and one that may not be.
type office struct {
	*process
	t          *testing.T
	tally      *tally
	servers    *servers
	suspect    kit.Kind
	numbers    atomic.Int64
	background sync.WaitGroup
}

const (
	fine = kit.LegacyJSON
	// staff is how many callers there are beside "hog" and "colleague". They are named by number.
	staff = 20
)

func startOffice(t *testing.T, suspect kit.Kind, moreServers, moreConfig string) *office {
	o := &office{t: t, tally: newTally(), suspect: suspect}
	o.servers = startServers(t, o.tally, fine, suspect)
	keys := fmt.Sprintf("{name: hog, key: %s}, {name: colleague, key: %s}", keyOf("hog"), keyOf("colleague"))
	for n := range staff {
		keys += fmt.Sprintf(", {name: n%d, key: %s}", n, keyOf(strconv.Itoa(n)))
	}
	config := o.servers.config(0, "isolation: shared, timeout: 5m") + moreServers +
		"\ntenants: {all: {allow: ['*'], code_mode: progressive, keys: [" + keys + "]}}\n" + moreConfig
	o.process = newConfig(t, config).serve(t, fmt.Sprint("GOMEMLIMIT=", scaled(410*mib)))
	t.Cleanup(func() {
		o.background.Wait()
		o.tally.forbid(t)
	})
	return o
}

func (o *office) attempt(ctx context.Context, by *client, c call) (outcome string, evidence kit.JSON) {
	c.number = int(o.numbers.Add(1))
	r, _ := by.send(ctx, o.origin, c)
	return c.judge(r)
}

// serves checks that a caller can make a small call of each server, send much, and fetch most of the budget.
func (o *office) serves(name string, servers ...kit.Kind) {
	o.t.Helper()
	by := newClient(o.t, name, kit.Modern)
	for _, server := range servers {
		for _, c := range []call{{}, {sent: scaled(15 * mib)}, {asked: scaled(30 * mib)}} {
			c.server = server
			began := time.Now()
			if outcome, evidence := o.attempt(o.t.Context(), by, c); outcome != succeeded {
				o.t.Fatalf("%s's call %+v: %s: %.300s", name, c, outcome, evidence)
			}
			o.t.Logf("%s sent %d and fetched %d bytes of %s in %v", name, c.sent, c.asked, server, time.Since(began))
		}
	}
}

// awaitRefusal returns once the hog has so much that a small call of its own is refused.
func (o *office) awaitRefusal() {
	o.t.Helper()
	hog := newClient(o.t, "hog", kit.Modern)
	kit.Eventually(o.t, "the hog is refused", func() bool {
		ctx, cancel := context.WithTimeout(o.t.Context(), time.Second) // it may be behind the hog's own answers
		defer cancel()
		outcome, _ := o.attempt(ctx, hog, call{server: o.suspect})
		return outcome == busy
	})
}

// open sends the head of a request, on a connection that takes in little.
func (o *office) open(request, headers string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(o.origin, "http://"))
	check(o.t, err)
	o.t.Cleanup(func() { _ = conn.Close() })
	check(o.t, conn.(*net.TCPConn).SetReadBuffer(64<<10))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"+
		"Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n%s\r\n",
		request, keyOf("hog"), headers)
	check(o.t, err)
	return conn
}

// sendUnread has the hog send a call, and read nothing.
func (o *office) sendUnread(path string, c call) {
	c.number = int(o.numbers.Add(1))
	// Each has an id of its own, as calls in one session must.
	body := strings.Replace(strings.Join(c.message(false), ""), `"id":`, fmt.Sprint(`"id":`, c.number), 1)
	_, err := io.WriteString(o.open("POST "+path, fmt.Sprintf("Content-Length: %d\r\n", len(body))), body)
	check(o.t, err)
}

// hang makes calls that the suspect never answers, and returns once each has run or been refused.
func (o *office) hang(calls int, caller func(n int) string) {
	var refused atomic.Int64
	for n := range calls {
		by := newClient(o.t, caller(n), kit.Modern)
		o.background.Go(func() {
			if outcome, _ := o.attempt(o.t.Context(), by, call{server: o.suspect, act: hangs}); outcome == busy {
				refused.Add(1)
			}
		})
		if n%100 == 99 {
			kit.Eventually(o.t, "the calls are in", func() bool { return o.tally.of(hangs)+int(refused.Load()) > n })
		}
	}
	o.t.Logf("%d calls hang, and %d were refused", o.tally.of(hangs), refused.Load())
}

func (o *office) checkRefusalsWereLogged() {
	o.t.Helper()
	kit.Eventually(o.t, "a refusal is logged", func() bool { return o.logged(o.t, refusalLine) > 0 })
	if lines := o.logged(o.t, refusalLine); lines > 2*staff {
		o.t.Errorf("the refusals took %d lines of the log", lines)
	}
}

func (o *office) checkPeak() {
	o.t.Helper()
	peak := o.peakResident(o.t)
	o.t.Logf("peak %d MiB resident", peak/mib)
	if *full && peak > 512*mib { // the race detector multiplies memory
		o.t.Error("the gateway went over the cap")
	}
}

func TestUploadsThatStallHoldOnlyWhatHasCome(t *testing.T) {
	overlap(t)
	o := startOffice(t, kit.ModernHTTP, "", "")
	for range 2 {
		conn := o.open("POST /mcp", fmt.Sprintf("Content-Length: %d\r\nExpect: 100-continue\r\n", scaled(16*mib)))
		status, err := bufio.NewReader(conn).ReadString('\n')
		check(t, err)
		kit.Equal(t, "the gateway reads", status, "HTTP/1.1 100 Continue\r\n")
	}
	o.serves("colleague", fine)
	outcome, _ := o.attempt(t.Context(), newClient(t, "hog", kit.Modern), call{server: fine})
	kit.Equal(t, "their own caller's small call", outcome, succeeded)

	for range 8 {
		conn := o.open("POST /mcp", fmt.Sprintf("Content-Length: %d\r\n", scaled(8*mib)+1))
		_, err := conn.Write(make([]byte, scaled(8*mib)))
		check(t, err)
	}
	o.checkRefusalsWereLogged()
	o.serves("colleague", fine)
	o.checkPeak()
}

func TestServerThatStallsInLargeAnswersSuffersAlone(t *testing.T) {
	for _, framing := range []string{"application/json", "text/event-stream"} {
		t.Run(framing, func(t *testing.T) {
			overlap(t)
			stalled := make(chan struct{}, staff)
			server := kit.Serve(t, kit.Mock{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
				if r.Header.Get("Mcp-Method") != "tools/call" {
					return false
				}
				w.Header().Set("Content-Type", framing)
				if framing == "application/json" {
					w.Header().Set("Content-Length", strconv.Itoa(scaled(50*mib)))
				} else {
					_, _ = io.WriteString(w, "data: ")
				}
				_, _ = io.WriteString(w, `{"result":"`)
				for range scaled(48) {
					_, _ = w.Write(megabyte)
				}
				stalled <- struct{}{}
				<-r.Context().Done()
				return true
			}})
			o := startOffice(t, kit.ModernHTTP, fmt.Sprintf("  stalls: {%v, timeout: 5m}", server), "")
			for n := range staff {
				by := newClient(t, strconv.Itoa(n), kit.Modern)
				o.background.Go(func() { o.attempt(t.Context(), by, call{server: "stalls"}) })
			}
			kit.Receive(t, stalled, "the server's stall")
			o.serves("colleague", fine)
			o.checkPeak()
		})
	}
}

var megabyte = []byte(strings.Repeat("x", mib))

func TestClientThatDoesNotReadSuffersAlone(t *testing.T) {
	for name, c := range map[string]struct {
		server kit.Kind
		onPipe bool
	}{"http": {kit.ModernHTTP, false}, "a shared process": {kit.LegacyStdio, false}, "sse": {kit.ModernHTTP, true}} {
		t.Run(name, func(t *testing.T) {
			overlap(t)
			o := startOffice(t, c.server, "", "")
			path := "/mcp"
			if c.onPipe {
				for events := bufio.NewScanner(o.open("GET /sse", "")); path == "/mcp" && events.Scan(); {
					if url, ok := strings.CutPrefix(events.Text(), "data: "); ok {
						path = url
					}
				}
			}
			for range sized(5, 20) {
				o.sendUnread(path, call{server: c.server, asked: sized(6*mib, 12*mib)}) // more than sockets hold
			}
			o.awaitRefusal()
			o.serves("colleague", fine, c.server)
			o.checkRefusalsWereLogged()
			o.checkPeak()
		})
	}
}

func TestCallsThatHangForOneCallerSpareItsColleaguesOnThatServer(t *testing.T) {
	overlap(t)
	o := startOffice(t, kit.ModernHTTP, "", "")
	o.hang(scaled(2000), func(int) string { return "hog" })
	o.checkRefusalsWereLogged()
	o.serves("colleague", fine, o.suspect)
	outcome, _ := o.attempt(t.Context(), newClient(t, "hog", kit.Modern), call{server: fine})
	kit.Equal(t, "the hog's call of another server", outcome, succeeded)
	o.checkPeak()
}

func TestCallsThatHangOnOneServerSpareTheOtherServers(t *testing.T) {
	overlap(t)
	o := startOffice(t, kit.ModernHTTP, "", "")
	o.hang(scaled(2400), func(n int) string { return strconv.Itoa(n % staff) })
	o.checkRefusalsWereLogged()
	o.serves("0", fine)
	o.checkPeak()
}

// together runs n pieces of work at once, and returns the sum of what they return.
func together(n int, work func(n int) int) int {
	var sum atomic.Int64
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { sum.Add(int64(work(i))) })
	}
	running.Wait()
	return int(sum.Load())
}

// batch sends one of 100 calls, and returns how many succeeded. The others must have been refused before they ran.
func (o *office) batch(caller string, size int) (served int) {
	calls := map[string]call{}
	var texts []string
	for n := range scaled(100) {
		c := call{number: int(o.numbers.Add(1)), server: o.suspect, asked: size}
		calls[fmt.Sprint(n+1, c.id())] = c
		texts = append(texts, strings.Replace(strings.Join(c.message(false), ""), `"id":`, fmt.Sprint(`"id":`, n+1), 1))
	}
	body := []string{"[" + strings.Join(texts, ",") + "]"}
	by := newClient(o.t, caller, "2025-03-26")
	by.http.Timeout = 5 * patience // the batches take turns
	r, err := by.post(o.t.Context(), o.origin+"/mcp", body, false)
	if err != nil || len(r.messages()) != 1 {
		o.t.Errorf("a batch got %.200q (%v)", r.body, err)
		return 0
	}
	for _, answer := range kit.JSON(r.messages()[0]).Items() {
		c, failure := calls[string(answer.Member("id"))], answer.Get("error.message").Text()
		delete(calls, string(answer.Member("id")))
		switch {
		case strings.Contains(string(answer), `"`+mark(c.number, c.server, size)+`"`):
			served++
		case strings.Contains(failure, "not made") && !o.servers.ran(c.number):
		default:
			o.t.Errorf("call %d of a batch got %.300s", c.number, answer)
		}
	}
	if len(calls) > 0 {
		o.t.Errorf("%d calls of a batch got no answer", len(calls))
	}
	return served
}

func TestBatchesStayWithinTheCap(t *testing.T) {
	kinds := []kit.Kind{kit.LegacyHTTP, kit.LegacyStdio, kit.ModernHTTP}
	for _, server := range sized(kinds[:2], kinds) {
		t.Run(string(server), func(t *testing.T) {
			overlap(t)
			o := startOffice(t, server, "", "")
			kit.Equal(t, "calls served of a batch alone", o.batch("hog", 450_000), scaled(100))
			batches := sized(2, 16)
			ofOne := together(batches, func(int) int { return o.batch("colleague", 450_000) })
			ofMany := together(batches, func(n int) int { return o.batch(strconv.Itoa(n), 450_000) })
			t.Logf("%d batches: %d calls served for one caller, and %d for as many callers", batches, ofOne, ofMany)
			if min(ofOne, ofMany) < scaled(100) {
				t.Error("less than one batch's worth was served")
			}
			o.checkPeak()
		})
	}
}

// invoke calls any tool as a modern client that takes questions, and returns the last message of the response.
func (o *office) invoke(caller, tool, arguments, more string) kit.JSON {
	params := kit.Stamp(`{"name":"`+tool+`","arguments":"ARGUMENTS"`+more+`}`, `{"elicitation":{}}`)
	before, after, _ := strings.Cut(kit.Message("1", "tools/call", params), `"ARGUMENTS"`)
	r, err := newClient(o.t, caller, kit.Modern).post(o.t.Context(), o.origin+"/mcp", []string{before, arguments, after},
		false, "Mcp-Method", "tools/call", "Mcp-Name", tool)
	messages := r.messages()
	if err != nil || len(messages) == 0 {
		o.t.Errorf("%s got no answer: %v", tool, err)
		return ""
	}
	return kit.JSON(messages[len(messages)-1])
}

func TestScriptsTakeTurnsWithinTheCap(t *testing.T) {
	overlap(t)
	// Each holds its memory for a while, as the others would take theirs.
	greedy := fmt.Sprintf(`const held = [];
for (let i = 0; i < %d; i++) held.push(new Uint8Array(1 << 20).fill(1));
await new Promise(done => setTimeout(done, %d));`, scaled(55), sized(10, 500))
	fetches := fmt.Sprintf(`const r = await mcp.%s__echo({n: N, denied: false, text: "call " + N + " at %s;", size: %d});
return held.length > 0 && r.content[0].text.length > 1000 ? "all done" : r;`,
		strings.ReplaceAll(string(fine), "-", "_"), fine, scaled(mib))
	tools, hook := t.TempDir(), filepath.Join(t.TempDir(), "hook.js")
	check(t, os.WriteFile(filepath.Join(tools, "greedy.js"),
		[]byte("export const description = 'd';\nexport default async function ({N}) {"+greedy+fetches+"}"), 0o600))
	check(t, os.WriteFile(hook, []byte("export default async function () {"+greedy+"}"), 0o600))
	o := startOffice(t, kit.ModernHTTP, fmt.Sprintf("  own: {scripts: %q}", tools),
		fmt.Sprintf("hooks: [{match: '%s__*', script: %q, on: [request], timeout: 1m}]", kit.ModernHTTP, hook))

	for name, run := range map[string]func(caller string, n int64) kit.JSON{
		"code mode": func(caller string, n int64) kit.JSON {
			code := fmt.Sprintf("const N = %d;", n) + greedy + fetches
			return o.invoke(caller, "mcp_execute_code", `{"code":`+kit.Quote(code)+`}`, "")
		},
		"script tools": func(caller string, n int64) kit.JSON {
			return o.invoke(caller, "own__greedy", fmt.Sprintf(`{"N":%d}`, n), "")
		},
		"hooks": func(caller string, _ int64) kit.JSON {
			outcome, evidence := o.attempt(t.Context(), newClient(t, caller, kit.Modern), call{server: o.suspect})
			if outcome == succeeded {
				return "all done"
			}
			return evidence
		},
	} {
		done := together(sized(4, 8), func(n int) int {
			switch answer := string(run(strconv.Itoa(n/2), o.numbers.Add(1))); {
			case strings.Contains(answer, "all done"):
				return 1
			case !strings.Contains(answer, "which was not made"):
				t.Errorf("%s: %.400s", name, answer)
			}
			return 0
		})
		t.Logf("%s: %d ran to their end", name, done)
		if done == 0 {
			t.Errorf("%s: none ran", name)
		}
		o.checkPeak()
	}
}

func TestScriptsLoseNoAnswerOfASharedProcess(t *testing.T) {
	overlap(t)
	o := startOffice(t, kit.LegacyStdio, "", "")
	const fetches = `const sizes = await Promise.all([0, 1, 2, 3].map(async (i) => {
  const n = %d + i, r = await mcp.%s__echo({n, denied: false, text: "call " + n + " at %s;", size: %d});
  return r.content[0].text.length;
}));
return sizes.every((size) => size > 1000) ? "all done" : sizes;`
	together(sized(4, 8), func(n int) int {
		code := fmt.Sprintf(fetches, o.numbers.Add(4)-3, strings.ReplaceAll(string(o.suspect), "-", "_"), o.suspect, scaled(8*mib))
		answer := string(o.invoke(strconv.Itoa(n/2), "mcp_execute_code", `{"code":`+kit.Quote(code)+`}`, ""))
		if !strings.Contains(answer, "all done") && !strings.Contains(answer, "which was not made") {
			t.Errorf("a script got %.400s", answer)
		}
		return 0
	})
	o.checkPeak()
}

func TestParkedCallsCountAndCanStillBeAnswered(t *testing.T) {
	overlap(t)
	server := kit.Serve(t, kit.Mock{Kind: kit.LegacyHTTP, On: map[string]kit.Handler{"tools/call": func(c *kit.Call) {
		go func() {
			c.Ask("elicitation/create", `{"message":"?","requestedSchema":{"type":"object","properties":{}}}`)
			c.Reply(kit.TextResult("answered"))
		}()
	}}})
	o := startOffice(t, kit.ModernHTTP, fmt.Sprintf("  asks: {%v}", server), "")
	arguments := `{"text":"` + strings.Repeat("x", scaled(6*mib)) + `"}`
	var states []kit.JSON
	for range sized(8, 40) {
		if state := o.invoke("hog", "asks__echo", arguments, "").Get("result.requestState"); state != "" {
			states = append(states, state)
		}
	}
	t.Logf("%d calls are parked", len(states))
	if len(states) == 0 || len(states)*6*mib > 410*mib/8/2 {
		t.Fatal("some calls should be parked, within the caller's half of the budget")
	}
	o.checkRefusalsWereLogged()
	o.serves("colleague", fine)

	// A retry repeats the arguments, for which its caller has no more room.
	for _, state := range states {
		more := fmt.Sprintf(`,"requestState":%s,"inputResponses":{"input-1":{"action":"decline"}}`, state)
		kit.Eventually(t, "a parked call is answered", func() bool {
			return o.invoke("hog", "asks__echo", arguments, more).Get("result.content.0.text").Text() == "answered"
		})
	}
	kit.Eventually(t, "the room is free again", func() bool {
		return o.invoke("hog", "asks__echo", arguments, "").Get("result.requestState") != ""
	})
	o.checkPeak()
}
