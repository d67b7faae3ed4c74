package codemode

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/mcpgateway/mcp-gateway/internal/javascript"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

// ask has a caller ask for n slots, which it keeps. It returns once each is granted, refused or waited for.
func ask(ctx context.Context, s *slots, caller string, n int, nested bool) (refused int) {
	refusals := make(chan struct{}, n)
	for range n {
		go func() {
			if s.acquire(ctx, caller, nested) != nil {
				refusals <- struct{}{}
			}
		}()
	}
	synctest.Wait()
	return len(refusals)
}

func TestOneCallerTakesEverySlotAndLeavesHalfAsMany(t *testing.T) {
	for size, left := range map[int]int{1: 0, 2: 1, 3: 1, 8: 4, 64: 32} {
		synctest.Test(t, func(t *testing.T) {
			s := newSlots(size)
			check.Equal(t, "refused beyond the limit", ask(t.Context(), s, "ann", size+3, false), 3)
			for n := range size {
				ask(t.Context(), s, fmt.Sprint(n), 1, false)
			}
			check.Equal(t, fmt.Sprint("colleagues that run beside ", size), len(s.held)-1, left)
		})
	}
}

func TestFreedSlotGoesToTheCallerThatHoldsFewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(8)
		for _, caller := range []string{"ann", "bob", "eve"} {
			check.Equal(t, "nested scripts refused", ask(t.Context(), s, caller, 10, true), 0)
		}
		check.Equal(t, "held", s.held, "map[ann:8 bob:4]")
		s.release("bob")
		check.Equal(t, "held next", s.held, "map[ann:8 bob:3 eve:1]")
	})
}

func TestCancelledWaitGivesUpItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(2)
		ask(t.Context(), s, "ann", 2, true)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		check.Equal(t, "code", s.acquire(ctx, "ann", true).Code, javascript.Timeout)
		check.Equal(t, "waiting", len(s.waiting), 0)
	})
}

func TestNoSlotIsLostWhenScriptsLeave(t *testing.T) {
	s := newSlots(4)
	var all sync.WaitGroup
	for n := range 500 {
		ctx, cancel := context.WithCancel(t.Context())
		all.Go(cancel)
		all.Go(func() {
			if caller := fmt.Sprint(n % 3); s.acquire(ctx, caller, n%2 == 0) == nil {
				s.release(caller)
			}
		})
	}
	all.Wait()
	check.Equal(t, "callers and waiting", []int{len(s.held), len(s.waiting)}, "[0 0]")
}
