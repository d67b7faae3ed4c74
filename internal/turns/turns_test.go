package turns

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

// load is work on fake time, in which a sleep stands for computing.
type load struct {
	*Scheduler
	ctx       context.Context
	all       sync.WaitGroup
	now, most atomic.Int64
}

func withLoad(t *testing.T, processors int, test func(*testing.T, *load)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		l := &load{Scheduler: newScheduler(processors), ctx: ctx}
		test(t, l)
		stop()
		l.all.Wait()
		time.Sleep(overdue)
		l.mu.Lock()
		defer l.mu.Unlock()
		check.Equal(t, "jobs left", len(l.running)+len(l.waiting), 0)
	})
}

// compute works for a total time, yields after each step, and returns how long that took.
func (l *load) compute(tenant, caller string, total, step time.Duration) time.Duration {
	began := time.Now()
	job := NewJob(l.WithSender(l.ctx, Sender{Tenant: tenant, Caller: caller}))
	defer job.Pause()
	for range total / step {
		if _, err := job.Yield(); err != nil {
			break
		}
		if n := l.now.Add(1); n > l.most.Load() {
			l.most.Store(n)
		}
		time.Sleep(step)
		l.now.Add(-1)
	}
	return time.Since(began)
}

func (l *load) spin(tenant, caller string, step time.Duration) {
	l.all.Go(func() { l.compute(tenant, caller, time.Hour, step) })
}

const step = turnLength / 5

func TestLongWorkLeavesProcessorsFree(t *testing.T) {
	for processors, want := range map[int]int64{1: 1, 2: 1, 4: 3, 8: 6} {
		withLoad(t, processors, func(t *testing.T, l *load) {
			for n := range 20 {
				l.spin(fmt.Sprint("tenant", n%4), fmt.Sprint(n), step)
				synctest.Wait()
			}
			time.Sleep(50 * time.Millisecond)
			check.Equal(t, fmt.Sprint("at once on ", processors), l.most.Load(), want)
		})
	}
}

func TestManyJobsGetNoMoreThanOne(t *testing.T) {
	for name, loud := range map[string]func(n int) (tenant, caller string){
		"another tenant's callers": func(n int) (string, string) { return "loud", fmt.Sprint(n) },
		"a colleague":              func(int) (string, string) { return "quiet", "bob" },
	} {
		withLoad(t, 2, func(t *testing.T, l *load) {
			for n := range 50 {
				tenant, caller := loud(n)
				l.spin(tenant, caller, step)
			}
			time.Sleep(20*time.Millisecond + step/2)
			check.Equal(t, name+": short work waits one turn", l.compute("quiet", "ann", step, step) <= turnLength+step, true)
			const long = 50 * time.Millisecond
			check.Equal(t, name+": long work gets half", l.compute("quiet", "ann", long, step) <= 2*long+turnLength, true)
		})
	}
}

func TestWorkThatCannotYieldHoldsUpOnlyItsTenant(t *testing.T) {
	withLoad(t, 2, func(t *testing.T, l *load) {
		for n := range 8 {
			l.spin("loud", fmt.Sprint(n), time.Second)
		}
		time.Sleep(time.Second + time.Millisecond)
		check.Equal(t, "at once", l.most.Load(), 1)
		const long = 100 * time.Millisecond
		check.Equal(t, "another tenant goes on", l.compute("quiet", "ann", long, step) <= long+2*overdue, true)
	})
}

func TestOnlyComputingCountsAsSpent(t *testing.T) {
	withLoad(t, 2, func(t *testing.T, l *load) {
		l.spin("acme", "bob", time.Second)
		synctest.Wait()
		var spent time.Duration
		job := NewJob(l.WithSender(l.ctx, Sender{"acme", "ann", &spent}))
		waited, err := job.Yield()
		check.Equal(t, "error", err, nil)
		check.Equal(t, "waited", waited, time.Second)
		time.Sleep(step)
		job.Pause()
		check.Equal(t, "spent", spent, step)
	})
}

func TestCancelledWorkStopsWaitingAndDoesNotRun(t *testing.T) {
	withLoad(t, 2, func(t *testing.T, l *load) {
		l.spin("acme", "bob", time.Second)
		synctest.Wait()
		ctx, cancel := context.WithTimeout(l.WithSender(l.ctx, Sender{Tenant: "acme", Caller: "ann"}), step)
		defer cancel()
		runs := 0
		work := func() error { runs++; return nil }
		check.Equal(t, "small work", Do(ctx, smallInput-1, work), nil)
		check.Equal(t, "large work", Do(ctx, smallInput, work), context.DeadlineExceeded)
		check.Equal(t, "runs", runs, 1)
	})
}

func TestRefusalsAreHeldBackOnlyOnceTheyAreALoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New()
		ann := Sender{Tenant: "acme", Caller: "ann"}
		var delays time.Duration
		for range 3_000 {
			delays += s.ChargeRefusal(ann, 200)
		}
		check.Equal(t, "a burst of small refusals", delays, time.Duration(0))

		const cost = 10 * time.Millisecond
		bob := Sender{"acme", "bob", new(cost)}
		refusals := 0
		for began := time.Now(); time.Since(began) < 100*time.Second; refusals++ {
			time.Sleep(cost + s.ChargeRefusal(bob, 0))
		}
		check.Equal(t, "seconds of work in a hundred", refusals*int(cost)/int(time.Second), 5)
		check.Equal(t, "the longest delay", s.ChargeRefusal(Sender{"acme", "bob", new(time.Hour)}, 0), maxRefusalDelay)
		check.Equal(t, "a colleague's delay", s.ChargeRefusal(ann, 200), time.Duration(0))
		time.Sleep(2 * maxRefusalDelay)
		check.Equal(t, "after a pause", s.ChargeRefusal(bob, 0), time.Duration(0))
	})
}
