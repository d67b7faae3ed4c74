package codemode

import (
	"context"
	"slices"
	"sync"

	"github.com/mcpgateway/mcp-gateway/internal/javascript"
)

// slots is a semaphore that a tenant's callers share. A caller takes a slot only while more are free than it holds.
// So one caller gets half, the next half of the rest, and a caller that holds none can take the last.
type slots struct {
	size int

	mu   sync.Mutex
	free int
	held map[string]int
	// waiting has its oldest first.
	waiting []*slotWaiter
}

type slotWaiter struct {
	caller  string
	granted chan struct{}
}

func newSlots(size int) *slots { return &slots{size: size, free: size, held: map[string]int{}} }

// acquire waits for a slot. It refuses a new script if every slot is taken or its caller alone would fill them, since
// a longer queue would only hide the overload. A nested script is part of work that was already admitted.
func (s *slots) acquire(ctx context.Context, caller string, nested bool) *javascript.Error {
	s.mu.Lock()
	if !nested && (s.free == 0 || s.admitted(caller) >= s.size) {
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
	s.free++
	s.held[caller]--
	if s.held[caller] == 0 {
		delete(s.held, caller)
	}
	s.dispatch()
}

// admitted counts the caller's scripts that run or wait.
func (s *slots) admitted(caller string) int {
	n := s.held[caller]
	for _, w := range s.waiting {
		if w.caller == caller {
			n++
		}
	}
	return n
}

// dispatch grants every slot that it can, first to the caller that holds fewest.
func (s *slots) dispatch() {
	for len(s.waiting) > 0 {
		w := slices.MinFunc(s.waiting, func(a, b *slotWaiter) int { return s.held[a.caller] - s.held[b.caller] })
		if s.free <= s.held[w.caller] {
			return
		}
		s.withdraw(w)
		s.free--
		s.held[w.caller]++
		close(w.granted)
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
