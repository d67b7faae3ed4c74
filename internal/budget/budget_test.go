package budget

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

const mib = 1 << 20

func newBudget(size int) *Budget { return New(size, nil, slog.New(slog.DiscardHandler)) }

type zeroReader struct{}

func (zeroReader) Read(p []byte) (int, error) { return len(p), nil }

func zeros(n int) io.Reader { return io.LimitReader(zeroReader{}, int64(n)) }

// call returns the claim of a small call, or nil if that is refused.
func (b *Budget) call(tenant, caller, server string) *Claim {
	c := b.Claim(tenant, caller)
	if c.Admit(context.Background(), server, CallBytes) != nil {
		c.Release()
		return nil
	}
	return c
}

// readResult reads one of a call, on a stream of its own.
func readResult(ctx context.Context, c *Claim, server string, size int) error {
	m := c.budget.Meter(ctx, zeros(size), Stream{Server: server, Call: c, Limit: c.budget.size})
	_, err := io.Copy(io.Discard, m)
	m.Pass(c)
	return err
}

func checkEmpty(t *testing.T, b *Budget) {
	t.Helper()
	check.Equal(t, "free", b.free, b.size)
	check.Equal(t, "overdrafts and waiters", len(b.overdrafts)+len(b.waiters), 0)
	check.Equal(t, "on disk", b.spilled, 0)
	for _, table := range []accounts{b.tenants, b.callers, b.servers} {
		for name, a := range table.byName {
			left := fmt.Sprint(a.held, a.claims, a.started, a.waiting, a.parked, a.spilled)
			check.Equal(t, "left on the account of "+name, left, "0 0 0 0 0 0")
		}
	}
}

func TestWhoeverFloodsIsRefusedAlone(t *testing.T) {
	for _, c := range []struct {
		name, caller, server string // %d differs in each call
		percent              int
		spared               [][3]string
	}{
		{"one caller of one server", "ann%.0s", "s%.0s", 50, [][3]string{{"t", "bob", "s"}, {"t", "ann", "other"}}},
		{"one caller of all servers", "ann%.0s", "s%s", 60, [][3]string{{"t", "bob", "s1"}}},
		{"all callers of one server", "ann%s", "s%.0s", 60, [][3]string{{"t", "ann1", "other"}, {"u", "bob", "s"}}},
		{"a whole tenant", "ann%s", "s%s", 75, [][3]string{{"u", "bob", "s1"}}},
	} {
		b := newBudget(100 * mib)
		for n := 0; b.call("t", fmt.Sprintf(c.caller, fmt.Sprint(n)), fmt.Sprintf(c.server, fmt.Sprint(n))) != nil; {
			n++
		}
		check.Equal(t, "percent held by "+c.name, (b.size-b.free+mib/2)/mib, c.percent)
		for _, party := range c.spared {
			check.Equal(t, fmt.Sprint(party, " fits beside ", c.name), b.call(party[0], party[1], party[2]) != nil, true)
		}
	}
}

func TestRequestIsChargedAsItComes(t *testing.T) {
	b := newBudget(64 * mib)
	c := b.Claim("t", "ann")
	body, err := c.Reader(zeros(16*mib), 16*mib)
	check.OK(t, err)
	check.Equal(t, "held at first", c.size(), setAside)
	_, err = io.Copy(io.Discard, body)
	check.OK(t, err)
	check.Equal(t, "held in the end", c.size(), 16*mib)

	_, err = b.Claim("t", "ann").Reader(nil, 32*mib)
	check.Equal(t, "one that could not be finished", err, ErrFull)
	for size, want := range map[int]error{32 * mib: ErrFull, 100: nil} {
		other := b.Claim("t", "ann")
		body, _ = other.Reader(zeros(size), -1)
		_, err = io.Copy(io.Discard, body)
		check.Equal(t, fmt.Sprint("one of ", size, " undeclared bytes"), err, want)
		other.Release()
	}
}

func TestMessageOverTheBudgetFitsWhenItIsItsCallersOnlyOne(t *testing.T) {
	b := newBudget(mib)
	first := b.Claim("t", "ann")
	check.OK(t, first.Take(16*mib))
	check.OK(t, first.Admit(t.Context(), "s", CallBytes))
	check.Equal(t, "its caller's second", b.Claim("t", "ann").Take(16*mib), ErrFull)
	check.Equal(t, "a colleague's small call fits", b.call("t", "bob", "s") != nil, true)

	release := first.Park()
	first.Release()
	retry := b.Claim("t", "ann")
	check.OK(t, retry.Take(16*mib))
	check.Equal(t, "held by a parked call", first.size(), 16*mib+CallBytes)
	release()
	check.Equal(t, "held once it has ended", first.size(), 0)
}

func TestHalfReadResultsAllFinishAndGiveBackTheirRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, written := newBudget(4*mib), make(chan struct{})
		var claims []*Claim
		for range 8 {
			claims = append(claims, b.call("t", "ann", "s"))
		}
		var calls sync.WaitGroup
		for _, c := range claims {
			calls.Go(func() {
				defer c.Release()
				check.OK(t, readResult(t.Context(), c, "s", 4*mib))
				<-written
			})
		}
		synctest.Wait()
		check.Equal(t, "results that wait", len(b.waiters), 7)
		check.Equal(t, "the caller's next call fits", b.call("t", "ann", "s") != nil, false)
		colleague := b.call("t", "bob", "s")
		check.OK(t, readResult(t.Context(), colleague, "s", 4*mib))
		colleague.Release()
		close(written)
		calls.Wait()
		checkEmpty(t, b)
	})
}

func TestStalledServerGetsOneOverdraftAndItsWaitsEndWithTheirCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(4 * mib)
		stalled := b.Meter(t.Context(), zeros(4*mib), Stream{Server: "s", Call: b.call("t", "ann", "s"), Limit: 4 * mib})
		_, _ = io.Copy(io.Discard, stalled)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		next := b.call("t", "bob", "s")
		check.OK(t, next.CheckStarved())
		check.Equal(t, "its next", readResult(ctx, next, "s", 4*mib), context.DeadlineExceeded)
		check.Equal(t, "why that timed out", next.CheckStarved(), ErrFull)
		check.OK(t, readResult(t.Context(), b.call("t", "cat", "other"), "other", 4*mib))
	})
}

func TestScriptsAndTheirCallsNeverWaitForThemselves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(16 * mib)
		script := b.call("t", "ann", "code").Part()
		check.OK(t, script.AwaitForScript(t.Context(), 48*mib))
		check.Equal(t, "overdrafts", len(b.overdrafts), 1)
		var calls sync.WaitGroup
		for range 4 {
			calls.Go(func() {
				c := script.Part()
				defer c.Release()
				check.OK(t, c.Admit(t.Context(), "s", CallBytes))
				check.OK(t, readResult(t.Context(), c, "s", 12*mib))
			})
		}
		calls.Wait()
		check.Equal(t, "a script within it", script.Part().AwaitForScript(t.Context(), 48*mib), ErrFull)
		script.Release()
		check.Equal(t, "overdrafts after it", len(b.overdrafts), 0)
	})
}

// If any of this work waited for good, synctest would report a deadlock.
func TestAnyMixOfWorkFinishesAndLeavesNothing(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			b := newBudget(mib)
			var requests sync.WaitGroup
			for n := range uint64(30) {
				random := rand.New(rand.NewPCG(seed, n))
				requests.Go(func() {
					c := b.Claim(fmt.Sprint(n%2), fmt.Sprint(n%6))
					defer c.Release()
					time.Sleep(time.Duration(random.IntN(20)))
					workAtRandom(t, c, random, 2)
				})
			}
			requests.Wait()
			checkEmpty(t, b)
		})
	}
}

// workAtRandom is a call, or a script or a batch with such work within it.
func workAtRandom(t *testing.T, c *Claim, random *rand.Rand, depth int) {
	server := fmt.Sprint(random.IntN(3))
	if c.Admit(t.Context(), server, random.IntN(2*Small)) != nil {
		return
	}
	defer time.Sleep(time.Duration(random.IntN(5)))
	if depth == 0 || random.IntN(2) == 0 {
		check.OK(t, readResult(t.Context(), c, server, random.IntN(mib)))
		return
	}
	script := c.Part()
	defer script.Release()
	if script.AwaitForScript(t.Context(), random.IntN(2*mib)) != nil {
		return
	}
	var parts sync.WaitGroup
	for range 3 {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		parts.Go(func() {
			part := script.Part()
			defer part.Release()
			workAtRandom(t, part, own, depth-1)
			part.PassToParent(own.IntN(2 * Small))
		})
	}
	parts.Wait()
}

func TestRefusalsAreLoggedOnceAMinuteWithTheirCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		b := New(mib, nil, slog.New(slog.NewTextHandler(&log, nil)))
		for range 32 + 3 {
			b.call("t", "ann", "s")
		}
		time.Sleep(logInterval)
		b.call("t", "ann", "s")
		check.Equal(t, "lines", strings.Count(log.String(), "\n"), 2)
		check.Equal(t, log.String(), strings.Contains(log.String(), "tenant=t caller=ann upstream=s refusals=3 "), true)
	})
}

func TestAccountsOfPastCallersAreForgotten(t *testing.T) {
	b := newBudget(mib)
	held := b.call("t", "stays", "s")
	for n := range 10_000 {
		b.call("t", fmt.Sprint(n), "s").Release()
	}
	check.Equal(t, "few are kept", len(b.callers.byName) < 5000, true)
	check.Equal(t, "one in use is", b.callers.byName["stays"] == held.caller, true)
}

func BenchmarkSmallCall(b *testing.B) {
	memory := newBudget(64 * mib)
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			memory.call("support", `key/"support"/"ann"`, "tracker").Release()
		}
	})
}
