package fairqueue

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

// The order of turns under floods is tested where it matters, in auth.

func TestFullQueueMakesRoomAtTheFloodsCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New[string](0)
		genuine := q.join(Request[string]{Subject: "ann", ID: "ann's"})
		for n := range 2 * maxWaiting {
			q.join(Request[string]{Subject: "bob", ID: fmt.Sprint(n)})
		}
		check.Equal(t, "waiting", len(q.waiting), maxWaiting)
		q.Release()
		check.Equal(t, "the real request", <-genuine.outcome, Granted)
	})
}

func TestNoTurnIsLostWhenRequestsLeave(t *testing.T) {
	q := New[string](2)
	var all sync.WaitGroup
	for n := range 500 {
		ctx, cancel := context.WithCancel(t.Context())
		all.Go(cancel)
		all.Go(func() {
			id := fmt.Sprint(n % 20)
			if _, outcome := q.Wait(ctx, Request[string]{ID: id}); outcome == Granted {
				q.Dismiss(id)
				q.Release()
			}
		})
	}
	all.Wait()
	check.Equal(t, "free turns", q.free, 2)
	check.Equal(t, "waiting", len(q.waiting), 0)
}
