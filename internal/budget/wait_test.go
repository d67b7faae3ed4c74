package budget

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

// A hook's engine is 32 times its call, and can wait where a call cannot.
func TestBurstOfHookedCallsIsAdmitted(t *testing.T) {
	for _, callers := range []int{1, 500} {
		synctest.Test(t, func(t *testing.T) {
			b, refused := newBudget(51*mib), 0
			var calls sync.WaitGroup
			for n := range 500 {
				c := b.call("t", fmt.Sprint(n%callers), "s")
				if c == nil {
					refused++
					continue
				}
				calls.Go(func() {
					defer c.Release()
					hook := c.Part()
					defer hook.Release()
					check.OK(t, hook.AwaitForScript(t.Context(), 2*mib))
					time.Sleep(time.Millisecond)
				})
				synctest.Wait()
			}
			calls.Wait()
			check.Equal(t, fmt.Sprint("calls refused, from ", callers, " callers"), refused, 0)
			checkEmpty(t, b)
		})
	}
}
