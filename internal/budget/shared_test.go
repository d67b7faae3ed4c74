package budget

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

// process is a server whose answers share one stream.
type process struct {
	meter *Meter
	mu    sync.Mutex
	calls []*Claim
}

func newProcess(ctx context.Context, b *Budget, tenant, name string) *process {
	p := new(process)
	p.meter = b.Meter(ctx, zeroReader{}, Stream{Tenant: tenant, Server: name, Limit: b.size, Waiting: p.waiting})
	return p
}

func (p *process) waiting() []*Claim {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

// send adds a call that waits.
func (p *process) send(c *Claim) *Claim {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = append(p.calls, c)
	return c
}

func (p *process) call(tenant, caller string) *Claim {
	return p.send(p.meter.claim.budget.call(tenant, caller, p.meter.claim.serverName))
}

func (p *process) write(size int) error {
	_, err := io.CopyN(io.Discard, p.meter, int64(size))
	return err
}

// answer answers the call that has waited longest.
func (p *process) answer(size int) error {
	err := p.write(size)
	if err == nil {
		err = p.meter.HandOver(p.waiting()[0])
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = p.calls[1:]
	return err
}

// answerAll answers the calls that wait now, and returns once it has done so or is blocked.
func (p *process) answerAll(size int) (done <-chan struct{}) {
	ended, calls := make(chan struct{}), len(p.waiting())
	go func() {
		defer close(ended)
		for range calls {
			_ = p.answer(size) // some are dropped
		}
	}()
	synctest.Wait()
	return ended
}

func TestSharedStreamWaitsForACallerOnlyUntilThatHoldsUpOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(4 * mib)
		p := newProcess(t.Context(), b, "", "s")
		claims := []*Claim{p.call("t", "ann"), p.call("t", "ann"), p.call("t", "ann"), p.call("t", "bob"), p.call("t", "ann")}
		answer := func(size int) string {
			began := time.Now()
			err := p.answer(size)
			return fmt.Sprint(time.Since(began), " ", err)
		}
		check.Equal(t, "the first", answer(3*mib), "0s <nil>")
		check.Equal(t, "the second", answer(3*mib), fmt.Sprint(patience, " ", ErrFull))
		check.Equal(t, "the third", answer(3*mib), "0s "+ErrFull.Error())
		check.Equal(t, "the colleague's", answer(100), "0s <nil>")
		time.AfterFunc(time.Minute, claims[0].Release)
		check.Equal(t, "one that holds up nobody", answer(3*mib), "1m0s <nil>")
		for _, c := range claims {
			c.Release()
		}
		checkEmpty(t, b)
	})
}

func TestCallerThatReadsNothingFromSharedStreamsSuffersAlone(t *testing.T) {
	for _, tenant := range []string{"", "t"} { // processes that all tenants share, and the tenant's own
		for _, servers := range []int{1, 2, 3, 8} {
			for size := 256 << 10; size <= 8*mib; size += 320 << 10 {
				t.Run(fmt.Sprint(servers, " servers of tenant ", tenant, " answer ", size), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) { checkUnreadAnswers(t, tenant, servers, size) })
				})
			}
		}
	}
}

func checkUnreadAnswers(t *testing.T, tenant string, servers, size int) {
	b := newBudget(8 * mib)
	var stalled []*process
	for s := range servers {
		p := newProcess(t.Context(), b, tenant, fmt.Sprint(s))
		for range 40 / servers {
			p.call("t", "ann")
		}
		stalled = append(stalled, p)
	}
	var done <-chan struct{}
	for _, p := range stalled {
		done = p.answerAll(size)
		for s := range servers {
			colleague := b.call("t", "bob", fmt.Sprint(s))
			check.Equal(t, fmt.Sprint("a colleague's call of server ", s, " fits"), colleague != nil, true)
			colleague.Release()
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	other := newProcess(ctx, b, tenant, "other")
	large := other.call("t", "bob")
	check.OK(t, other.answer(b.size))
	large.Release()

	last := stalled[servers-1]
	last.call("t", "bob")
	began := time.Now()
	<-done
	check.OK(t, last.answer(mib))
	check.Equal(t, "a colleague waits briefly behind it", time.Since(began) <= patience+2*recheckInterval, true)
}

func TestAnswerThatWasReadOnAColleaguesAccountLeavesItRoom(t *testing.T) {
	for size := 256 << 10; size <= 8*mib; size += 64 << 10 {
		synctest.Test(t, func(t *testing.T) {
			b := newBudget(8 * mib)
			p := newProcess(t.Context(), b, "", "s")
			for range 40 {
				p.call("t", "ann")
			}
			p.call("u", "cat")
			p.answerAll(size)
			check.Equal(t, fmt.Sprint("a call fits beside answers of ", size), b.call("t", "bob", "s") != nil, true)
		})
	}
}

func TestStalledSharedStreamsLeaveRoomForAnotherTenantsAnswer(t *testing.T) {
	for _, servers := range []int{2, 5, 8} {
		synctest.Test(t, func(t *testing.T) {
			b := newBudget(51 * mib)
			var stalled []*process
			for s := range servers {
				p := newProcess(t.Context(), b, "", fmt.Sprint(s))
				for range 80 / servers {
					p.call("t", fmt.Sprint("ann", s%4))
				}
				stalled = append(stalled, p)
			}
			for _, p := range stalled {
				p.answerAll(mib)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			other := newProcess(ctx, b, "", "other")
			other.call("u", "bob")
			check.OK(t, other.answer(mib))
		})
	}
}

func TestCallerStopsPayingForAStalledStreamWhenItsCallEnds(t *testing.T) {
	b := newBudget(8 * mib)
	p := newProcess(t.Context(), b, "", "s")
	c := p.call("t", "ann")
	check.OK(t, p.write(mib))
	check.Equal(t, "it pays while it waits", c.caller.held > mib, true)
	c.Release()
	check.Equal(t, "held afterwards", b.callers.byName["ann"].held+b.tenants.byName["t"].held, 0)
	p.meter.Pass(nil)
	checkEmpty(t, b)
}

func TestScriptThatKeepsTakingItsResultsLosesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(4 * mib)
		script := b.call("t", "ann", "code").Part()
		p := newProcess(t.Context(), b, "", "s")
		for range 10 {
			p.send(script.Part())
		}
		for _, c := range p.waiting() {
			check.OK(t, p.answer(3*mib))
			time.AfterFunc(patience/2, c.Release)
		}
	})
}

// If the script waited for the other stream's overdraft, synctest would report a deadlock.
func TestOverdrawnScriptGetsItsAnswerWhileAnotherStreamWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(4 * mib)
		first, second := newProcess(t.Context(), b, "", "1"), newProcess(t.Context(), b, "", "2")
		first.call("t", "ann")
		request := b.call("t", "ann", "code")
		script := request.Part()
		check.OK(t, script.AwaitForScript(t.Context(), 12*mib))
		done := first.answerAll(3 * mib)

		call := second.send(script.Part())
		check.OK(t, call.Admit(t.Context(), "2", CallBytes))
		check.OK(t, second.answer(3*mib))
		for _, c := range []*Claim{call, script, request} {
			c.Release()
		}
		<-done
	})
}
