package budget

import (
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

// These tests are of answers that cannot be spilled.

func sharedStream(ctx context.Context, b *Budget, tenant, server string) *Meter {
	return b.Meter(ctx, zeroReader{}, Stream{Tenant: tenant, Server: server, Limit: b.size})
}

// answer reads a call's answer from a shared stream, and hands it over.
func answer(m *Meter, to *Claim, size int, holdsUp bool) error {
	defer m.Pass(nil)
	if _, err := io.CopyN(io.Discard, m, int64(size)); err != nil || m.TryHandOver(to) {
		return err
	}
	return m.HandOver(to, func() bool { return holdsUp })
}

func TestSharedStreamWaitsForACallerOnlyUntilThatHoldsUpOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(4 * mib)
		var claims []*Claim
		for range 4 {
			claims = append(claims, b.call("t", "ann", "s"))
		}
		m := sharedStream(t.Context(), b, "", "s")
		timed := func(to *Claim, holdsUp bool) string {
			began := time.Now()
			err := answer(m, to, 3*mib, holdsUp)
			return fmt.Sprint(time.Since(began), " ", err)
		}
		check.Equal(t, "the first", timed(claims[0], true), "0s <nil>")
		check.Equal(t, "the second", timed(claims[1], true), fmt.Sprint(patience, " ", ErrFull))
		check.Equal(t, "the third", timed(claims[2], true), "0s "+ErrFull.Error())
		time.AfterFunc(time.Minute, claims[0].Release)
		check.Equal(t, "one that holds up nobody", timed(claims[3], false), "1m0s <nil>")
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
	unread := make([][]*Claim, servers)
	for n := range 40 {
		unread[n%servers] = append(unread[n%servers], b.call("t", "ann", fmt.Sprint(n%servers)))
	}
	for s, calls := range unread {
		m := sharedStream(t.Context(), b, tenant, fmt.Sprint(s))
		go func() {
			for _, c := range calls {
				_ = answer(m, c, size, false) // some are dropped
			}
		}()
		synctest.Wait()
		for s := range servers {
			colleague := b.call("t", "bob", fmt.Sprint(s))
			check.Equal(t, fmt.Sprint("a colleague's call of server ", s, " fits"), colleague != nil, true)
			colleague.Release()
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	check.OK(t, answer(sharedStream(ctx, b, tenant, "other"), b.call("t", "bob", "other"), b.size, false))
}

func TestScriptThatKeepsTakingItsResultsLosesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(4 * mib)
		script := b.call("t", "ann", "code").Part()
		m := sharedStream(t.Context(), b, "", "s")
		for range 10 {
			c := script.Part()
			check.OK(t, answer(m, c, 3*mib, true))
			time.AfterFunc(patience/2, c.Release)
		}
	})
}
