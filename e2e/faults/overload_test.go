package faults

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
)

// flood is one tenant's clients, each of which repeats a call.
type flood struct {
	name    string
	clients int
	call    call
	// limit is the tenant's rate_limit, if it has one.
	limit string
	// refused reports that some of the calls must be refused.
	refused bool
}

func TestFloodIsRefusedWithinTheMemoryCapAndSparesAnotherTenant(t *testing.T) {
	overlap(t)
	// A result must be more than the sockets can hold, or it never waits in the gateway. That is too slow under -race.
	results := func(kind kit.Kind) flood {
		return flood{"large results from " + string(kind), 100, call{server: kind, asked: 8 * mib, slow: true}, "", true}
	}
	floods := []flood{
		{"large arguments", sized(16, 100), call{server: kit.ModernHTTP, sent: sized(mib, 8*mib), act: dawdles}, "", true},
		{"small calls over a limit", sized(8, 200), call{server: kit.ModernHTTP}, sized("10/m", "1000/s"), true},
	}
	if *full {
		floods = append(floods, results(kit.ModernHTTP), results(kit.LegacyHTTP), results(kit.LegacyStdio),
			flood{"small calls with no limit", 200, call{server: kit.ModernHTTP}, "", false},
			flood{"many slow calls", 3000, call{server: kit.ModernHTTP, act: dawdles}, "", true})
	}
	for _, f := range floods {
		t.Run(f.name, f.test)
	}
}

func (f flood) test(t *testing.T) {
	memoryCap, loud, quiet := sized(96*mib, 256*mib), newTally(), newTally()
	servers := startServers(t, loud, f.call.server)
	if f.limit != "" {
		f.limit = "rate_limit: " + f.limit
	}
	p := newConfig(t, servers.config(0, "")+fmt.Sprintf(`tenants:
  loud: {keys: [{key: %s}], allow: ["*"], %s}
  quiet: {keys: [{key: %s}], allow: ["*"]}`, keyOf("loud"), f.limit, keyOf("quiet"))).
		serve(t, fmt.Sprint("GOMEMLIMIT=", memoryCap*8/10)) // as the gateway sets it from a cgroup's limit

	var numbers atomic.Int64
	var refusals, quietCalls durations
	attempt := func(by *client, c call, tally *tally) (outcome string, took time.Duration) {
		c.number = int(numbers.Add(1))
		began := time.Now()
		r, err := by.send(t.Context(), p.origin, c)
		took = time.Since(began)
		outcome, evidence := c.judge(r)
		if outcome == busy && servers.ran(c.number) {
			outcome = admitted
		}
		tally.note(outcome, "HTTP %d %.300s (%v)", r.status, evidence, err)
		return outcome, took
	}
	flooder, neighbour, small := newClient(t, "loud", kit.Modern), newClient(t, "quiet", kit.Modern), call{server: f.call.server}
	attempt(neighbour, small, quiet) // which may start its process

	began := time.Now()
	lasts := func() bool {
		proven := loud.of(succeeded) > 0 && (loud.of(busy) > 0 || !f.refused)
		return time.Since(began) < sized(dawdle, 5*time.Second) || !proven && time.Since(began) < patience/2
	}
	var running sync.WaitGroup
	for range f.clients {
		running.Go(func() {
			for lasts() {
				if outcome, took := attempt(flooder, f.call, loud); outcome == busy {
					if refusals.add(took); f.limit == "" {
						<-time.After(sized(dawdle, time.Second)) // as Retry-After asks; the limit's flood ignores it
					}
				}
			}
		})
	}
	for tick := time.Tick(10 * time.Millisecond); len(quietCalls.all) == 0 || lasts(); <-tick {
		_, took := attempt(neighbour, small, quiet)
		quietCalls.add(took)
	}
	running.Wait()

	peak, files := p.peakResident(t), p.residentFiles(t)
	t.Logf("%d clients: %d calls served; %d refused (%v); the other tenant's calls: %v; peak %d MiB resident, %d of it files, under a cap of %d",
		f.clients, loud.of(succeeded), loud.of(busy), &refusals, &quietCalls, peak/mib, files/mib, memoryCap/mib)
	loud.forbid(t, failed)
	quiet.forbid(t, failed, busy)
	if loud.of(succeeded) == 0 || f.refused && loud.of(busy) == 0 {
		t.Error("some calls should have been served, and some refused")
	}
	if f.limit == "" {
		kit.Eventually(t, "the flooding tenant is served again", func() bool {
			outcome, _ := attempt(flooder, f.call, loud)
			return outcome == succeeded
		})
	}
	p.stop(t, syscall.SIGTERM)
	// The race detector multiplies both memory and time.
	if *full && (peak-files > memoryCap || refusals.at(0.5) > time.Second || quietCalls.at(0.5) > 250*time.Millisecond || quietCalls.at(0.99) > 2*time.Second) {
		t.Error("the gateway went over the cap, or was too slow")
	}
}

type durations struct {
	mu  sync.Mutex
	all []time.Duration
}

func (d *durations) add(one time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.all = append(d.all, one)
}

// at returns a quantile, once nothing more is being added.
func (d *durations) at(quantile float64) time.Duration {
	if len(d.all) == 0 {
		return 0
	}
	slices.Sort(d.all)
	return d.all[int(quantile*float64(len(d.all)))].Round(100 * time.Microsecond)
}

func (d *durations) String() string { return fmt.Sprintf("median %v, p99 %v", d.at(0.5), d.at(0.99)) }
