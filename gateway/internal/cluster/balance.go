package cluster

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/wait"
)

// A caller who needs a home gets the replica with the least load. Homes that exist are evened out by the replica that
// has too many, since only it knows which of them hold nothing.

const (
	// maxMoves bounds the homes that a replica hands over in one heartbeat.
	maxMoves = 500
	// maxSurveyPause bounds the wait after a survey that has found nobody idle.
	maxSurveyPause = 15 * time.Second
)

// Residents is what a replica keeps for the callers who live on it.
type Residents interface {
	// Survey returns a function that readies a home for a move. That reports false if the move would lose something.
	// It need not know of requests that begin after Survey is called.
	Survey() (pack func(key string) bool)
	// Vacate frees what is left here of homes that have moved. It deletes the keys that it has finished with.
	Vacate(keys map[string]bool)
}

// load orders the replicas, from the one that should get the next caller.
type load struct{ full, homes int }

func (l load) compare(other load) int {
	return cmp.Or(cmp.Compare(l.full, other.full), cmp.Compare(l.homes, other.homes))
}

// loadOf returns that of this replica or a member. The lock is held.
func (n *Node) loadOf(id string, counts map[string]int) load {
	if id == n.ID {
		return load{n.self.Full, counts[id]}
	}
	// The cache is the more recent. But if two replicas each missed homes of the other, they would trade for ever.
	m := n.members[id]
	return load{m.Full, max(counts[id], m.Homes)}
}

// lightest returns the replica that takes callers and has the least load, or "" if none takes them.
// Of equals it is the one with the highest hash for the key. With nil counts, all are equal.
func (n *Node) lightest(key string, counts map[string]int) (best string) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	isBetter := func(id string) bool {
		order := 0
		if counts != nil {
			order = n.loadOf(id, counts).compare(n.loadOf(best, counts))
		}
		return order < 0 || order == 0 && Key(id+key) > Key(best+key)
	}
	consider := func(id string) {
		if n.takesCallers(id) && (best == "" || isBetter(id)) {
			best = id
		}
	}
	consider(n.ID)
	for id := range n.members {
		consider(id)
	}
	return best
}

// relief returns the replica that should take a home from this one, or "" if none should.
func (n *Node) relief() string {
	counts := n.homes.countsNow()
	best := n.lightest("", counts)
	n.mu.RLock()
	defer n.mu.RUnlock()
	// A replica that is starting lacks some tools. One of the first release may have stale copies of sessions.
	m := n.members[best]
	if m == nil || m.Starting || !m.Witness || n.self.Draining {
		return ""
	}
	after := n.loadOf(best, counts)
	after.homes++
	if after.compare(n.loadOf(n.ID, counts)) >= 0 {
		return ""
	}
	return best
}

// keepBalance hands over idle homes, and clears up after all that have left, until the Node stops.
func (n *Node) keepBalance() {
	departed := map[string]bool{}
	var resume time.Time
	for wait.Sleep(n.ctx, heartbeat) {
		began := time.Now()
		if began.After(resume) && n.relief() != "" && n.handOverIdle() == 0 {
			// Callers may stay busy for hours, and a survey of very many sessions is not cheap.
			resume = began.Add(min(50*time.Since(began), maxSurveyPause))
		}
		maps.Copy(departed, n.homes.takeDeparted())
		// The store is asked, since the news of a move may be older than a move back.
		maps.DeleteFunc(departed, func(key string, _ bool) bool { return n.Home(key) == nil })
		if len(departed) > 0 && !n.isStopping() {
			n.options.Residents.Vacate(departed)
		}
	}
}

func (n *Node) handOverIdle() (moved int) {
	keys := n.homes.ownKeys()
	n.traffic.watch(keys)
	defer n.traffic.watch(nil)
	pack := n.options.Residents.Survey()
	for _, key := range keys {
		if !n.traffic.isQuiet(key) || !pack(key) {
			continue
		}
		to := n.relief()
		if to == "" || moved == maxMoves {
			break
		}
		ok, err := n.handOver(key, to)
		if err != nil {
			break
		}
		if ok {
			moved++
		}
	}
	if moved > 0 {
		n.options.Logger.Info("idle callers have moved to other replicas", "callers", moved)
	}
	return moved
}

// handOver moves a home, unless a request for it has come since it was watched.
func (n *Node) handOver(key, to string) (moved bool, err error) {
	// This stands in for a reading of the home, so a request that comes meanwhile waits for the outcome.
	_, _, _ = n.resolving.Do(key, func() (any, error) {
		h, cached := n.homes.byKey.Peek(key)
		if !cached || h.replica != n.ID {
			return n.resolve(key), nil
		}
		// A request enters, and then looks at checked. So either it is seen here, or it waits.
		h.checked.Store(0)
		if !n.traffic.isQuiet(key) {
			return n.resolve(key), nil // h may be from a late message about an earlier move
		}
		ctx, cancel := context.WithTimeout(n.ctx, storeTimeout)
		defer cancel()
		next := n.movedTo(to, h)
		moved, err = n.store.Swap(ctx, homesTable, key, []byte(h.text()), []byte(next.text()), homeLife)
		if !moved {
			return n.resolve(key), nil
		}
		n.agree(ctx, key, next, true)
		return next, nil
	})
	return moved, err
}

// Enter keeps a home from being handed over, until leave. A request calls it before it asks for Home.
func (n *Node) Enter(key string) (leave func()) {
	t := &n.traffic
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests[key]++
	delete(t.quiet, key)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.requests[key]--
		if t.requests[key] == 0 {
			delete(t.requests, key)
		}
	}
}

// traffic counts the open HTTP requests of each home.
type traffic struct {
	mu       sync.Mutex
	requests map[string]int
	// quiet holds the watched homes that have had no request since watch.
	quiet map[string]bool
}

func (t *traffic) watch(keys []string) {
	quiet := make(map[string]bool, len(keys))
	for _, key := range keys {
		quiet[key] = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range t.requests {
		delete(quiet, key)
	}
	t.quiet = quiet
}

func (t *traffic) isQuiet(key string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.quiet[key]
}
