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

func TestOneCallerTakesHalfOfTheSlots(t *testing.T) {
	for size, want := range map[int]int{1: 1, 2: 1, 3: 2, 8: 4, 64: 32} {
		synctest.Test(t, func(t *testing.T) {
			s := newSlots(size)
			check.Equal(t, "refused within the limit", ask(t.Context(), s, "ann", size, false), 0)
			check.Equal(t, fmt.Sprint("held of ", size), s.held["ann"], want)
			check.Equal(t, "refused beyond it", ask(t.Context(), s, "ann", 3, false), 3)
		})
	}
}

func TestColleaguesStartUntilEverySlotIsTaken(t *testing.T) {
	for _, nested := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := newSlots(8)
			for _, caller := range []string{"ann", "bob", "eve", "joe"} {
				ask(t.Context(), s, caller, 8, nested)
			}
			check.Equal(t, "held", s.held, "map[ann:4 bob:2 eve:1 joe:1]")
			check.Equal(t, "one more is refused", ask(t.Context(), s, "sue", 1, nested) == 1, !nested)
			check.Equal(t, "free", s.free, 0)
		})
	}
}

func TestFreedSlotGoesToTheCallerThatHoldsFewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(8)
		ask(t.Context(), s, "ann", 8, false)
		ask(t.Context(), s, "bob", 8, false)
		s.release("ann")
		s.release("ann")
		check.Equal(t, "held", s.held, "map[ann:3 bob:3]")
	})
}

func TestCancelledWaitGivesUpItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(2)
		ask(t.Context(), s, "ann", 1, false)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		check.Equal(t, "code", s.acquire(ctx, "ann", false).Code, javascript.Timeout)
		check.Equal(t, "refused afterwards", ask(t.Context(), s, "ann", 1, false), 0)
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
	check.Equal(t, "free, callers and waiting", []int{s.free, len(s.held), len(s.waiting)}, "[4 0 0]")
}
