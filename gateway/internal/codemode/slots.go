package codemode

import (
	"context"
	"slices"
	"sync"

	"github.com/mcpgateway/mcp-gateway/internal/javascript"
)

// slots is a semaphore that a tenant's callers share. One caller may take every slot, but no more than half of them
// count against the others. So it cannot keep its colleagues out, and at most half as many again run in all.
type slots struct {
	size int

	mu   sync.Mutex
	held map[string]int
	// waiting has its oldest first.
	waiting []*slotWaiter
}

type slotWaiter struct {
	caller  string
	granted chan struct{}
}

func newSlots(size int) *slots { return &slots{size: size, held: map[string]int{}} }

// acquire refuses a new script at once if it finds no slot, since a queue would only hide the overload.
// A nested script waits, because it is part of work that was already admitted.
func (s *slots) acquire(ctx context.Context, caller string, nested bool) *javascript.Error {
	s.mu.Lock()
	if !nested && !s.hasRoomFor(caller) {
		s.mu.Unlock()
		return javascript.Errorf(javascript.InternalError,
			"too many scripts are running (the limit is %d); this one did not start, so send it again shortly", s.size)
	}
	w := &slotWaiter{caller, make(chan struct{})}
	s.waiting = append(s.waiting, w)
	s.dispatch()
	s.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.withdraw(w) {
		return nil // the slot came meanwhile
	}
	return javascript.Errorf(javascript.Timeout, "the run was cancelled while it waited for its turn")
}

func (s *slots) release(caller string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[caller]--
	if s.held[caller] == 0 {
		delete(s.held, caller)
	}
	s.dispatch()
}

func (s *slots) hasRoomFor(caller string) bool {
	taken := s.held[caller]
	for other, held := range s.held {
		if other != caller {
			taken += min(held, (s.size+1)/2)
		}
	}
	return taken < s.size
}

// dispatch grants every slot that it can, first to the caller that holds fewest.
func (s *slots) dispatch() {
	for {
		var next *slotWaiter
		for _, w := range s.waiting {
			if (next == nil || s.held[w.caller] < s.held[next.caller]) && s.hasRoomFor(w.caller) {
				next = w
			}
		}
		if next == nil {
			return
		}
		s.withdraw(next)
		s.held[next.caller]++
		close(next.granted)
	}
}

// withdraw takes w out of the queue, and reports false if it had left already.
func (s *slots) withdraw(w *slotWaiter) bool {
	i := slices.Index(s.waiting, w)
	if i < 0 {
		return false
	}
	s.waiting = slices.Delete(s.waiting, i, i+1)
	return true
}
