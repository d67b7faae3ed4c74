// Package fairqueue shares costly work among requests that have shown no valid credential yet, such as the hashing of
// passwords.
//
// No one sign tells a flood from a real request: a balancer makes all addresses one, and the flood can name the same
// user. So nobody is locked out, and the turns go by four signs in rotation. A request that stands out by any of them
// is served within four turns. One that stands out by none gains on the others for as long as it keeps asking.
package fairqueue

import (
	"cmp"
	"context"
	"hash/maphash"
	"net/netip"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// MaxWait bounds one request's wait.
	MaxWait    = 5 * time.Second
	maxWaiting = 4096
	// maxRemembered bounds the signs, and the requests, that are remembered.
	maxRemembered = 1 << 15
	// forgetAfter is the quiet time after which they start anew.
	forgetAfter = time.Minute
)

// The signs. By each of the first three, the request goes first that has had the fewest others before it.
const (
	byAddress = iota
	byConnection
	bySubject
	byWait
	signs
)

// Source is where a request has come from. The zero Source is unknown.
type Source struct {
	Address netip.Addr
	// Connection is any text that differs for each connection, such as the peer's address and port.
	Connection string
}

// network stands for the address. One IPv6 host can have a whole /64.
func (s Source) network() string {
	if s.Address.Is6() {
		return netip.PrefixFrom(s.Address, 64).Masked().String()
	}
	return s.Address.String()
}

// Request asks for a turn.
type Request[T any] struct {
	Source
	// Subject is what the work is about, such as a user's name.
	Subject string
	// ID is the same for requests that ask for the same work, as a retry does.
	ID string
	// Work is for Peek.
	Work T
}

// Outcome is how a wait has ended.
type Outcome int

// The outcomes.
const (
	// TurnedAway means that no turn came in time.
	TurnedAway Outcome = iota
	// Granted is a turn, which Release must end.
	Granted
	// Dismissed means that the work has been done for another request.
	Dismissed
)

// Turn records by which sign a request was granted, for Peek.
type Turn struct{ sign int }

// Queue hands out turns. It is safe for concurrent use.
type Queue[T any] struct {
	// seed hashes the requests' texts, which may be long or secret.
	seed maphash.Seed

	mu   sync.Mutex
	free int
	// waiting has its oldest first.
	waiting []*waiter[T]
	// turns counts those so far, and so chooses the next sign.
	turns int
	// counts has the number of different requests that each address, connection and subject has brought.
	counts *recent[int]
	// waits has how long each ID has waited in vain.
	waits *recent[time.Duration]
}

type waiter[T any] struct {
	id   uint64
	work T
	// counts are those of its signs when it came.
	counts [byWait]int
	// since is when it came, less its ID's earlier waits.
	since time.Time
	// turn is set before Granted is sent.
	turn    Turn
	outcome chan Outcome
}

// New returns a queue that grants width turns at once.
func New[T any](width int) *Queue[T] {
	return &Queue[T]{seed: maphash.MakeSeed(), free: width, counts: newRecent[int](), waits: newRecent[time.Duration]()}
}

// Wait waits for a turn, for at most MaxWait and until ctx ends.
func (q *Queue[T]) Wait(ctx context.Context, r Request[T]) (Turn, Outcome) {
	ctx, cancel := context.WithTimeout(ctx, MaxWait)
	defer cancel()
	w := q.join(r)
	select {
	case outcome := <-w.outcome:
		return w.turn, outcome
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.end(w, TurnedAway)
	return w.turn, <-w.outcome // which may have come meanwhile
}

func (q *Queue[T]) join(r Request[T]) *waiter[T] {
	w := &waiter[T]{id: maphash.String(q.seed, r.ID), work: r.Work, outcome: make(chan Outcome, 1)}
	texts := [byWait]string{byAddress: r.network(), byConnection: r.Connection, bySubject: r.Subject}
	q.mu.Lock()
	defer q.mu.Unlock()
	waited, isRepeat := q.waits.get(w.id)
	q.waits.set(w.id, waited)
	w.since = time.Now().Add(-waited)
	for sign, text := range texts {
		key := maphash.String(q.seed, text) + uint64(sign)
		count, _ := q.counts.get(key)
		if !isRepeat || count == 0 {
			count++
		}
		q.counts.set(key, count)
		w.counts[sign] = count
	}
	if len(q.waiting) == maxWaiting {
		q.end(slices.MaxFunc(q.waiting, byLowestCount), TurnedAway)
	}
	q.waiting = append(q.waiting, w)
	q.dispatch()
	return w
}

// byLowestCount orders waiters by the sign that speaks most for each.
func byLowestCount[T any](a, b *waiter[T]) int {
	return cmp.Compare(slices.Min(a.counts[:]), slices.Min(b.counts[:]))
}

// Release ends a turn.
func (q *Queue[T]) Release() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.free++
	q.dispatch()
}

// Dismiss ends the wait of every request that has the ID, since its work has been done.
func (q *Queue[T]) Dismiss(id string) {
	sum := maphash.String(q.seed, id)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waits.set(sum, 0)
	q.waiting = slices.DeleteFunc(q.waiting, func(w *waiter[T]) bool {
		if w.id == sum {
			w.outcome <- Dismissed
		}
		return w.id == sum
	})
}

// Peek returns the work that would have got a turn if only the wanted were waiting. It changes nobody's place.
func (q *Queue[T]) Peek(turn Turn, wanted func(T) bool) (work T, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	w := q.first(turn.sign, wanted)
	if w == nil {
		return work, false
	}
	return w.work, true
}

func (q *Queue[T]) dispatch() {
	for q.free > 0 && len(q.waiting) > 0 {
		q.free--
		q.turns++
		turn := Turn{q.turns % signs}
		w := q.first(turn.sign, func(T) bool { return true })
		w.turn = turn
		q.end(w, Granted)
	}
}

func (q *Queue[T]) first(sign int, wanted func(T) bool) (first *waiter[T]) {
	for _, w := range q.waiting {
		if (first == nil || w.goesBefore(first, sign)) && wanted(w.work) {
			first = w
		}
	}
	return first
}

func (w *waiter[T]) goesBefore(other *waiter[T], sign int) bool {
	if sign != byWait && w.counts[sign] != other.counts[sign] {
		return w.counts[sign] < other.counts[sign]
	}
	return w.since.Before(other.since)
}

// end takes w out of the queue, unless it has left already.
func (q *Queue[T]) end(w *waiter[T], outcome Outcome) {
	i := slices.Index(q.waiting, w)
	if i < 0 {
		return
	}
	q.waiting = slices.Delete(q.waiting, i, i+1)
	if outcome == TurnedAway {
		known, _ := q.waits.get(w.id)
		q.waits.set(w.id, max(known, time.Since(w.since))) // so copies that wait side by side gain nothing
	}
	w.outcome <- outcome
}

// recent is a bounded map that forgets what has not been set for a while.
type recent[V any] struct{ cache *lru.Cache[uint64, dated[V]] }

type dated[V any] struct {
	value V
	set   time.Time
}

func newRecent[V any]() *recent[V] {
	cache, _ := lru.New[uint64, dated[V]](maxRemembered) // fails only for a size below one
	return &recent[V]{cache}
}

func (r *recent[V]) get(key uint64) (value V, known bool) {
	entry, known := r.cache.Get(key)
	if !known || time.Since(entry.set) > forgetAfter {
		return value, false
	}
	return entry.value, true
}

func (r *recent[V]) set(key uint64, value V) { r.cache.Add(key, dated[V]{value, time.Now()}) }
