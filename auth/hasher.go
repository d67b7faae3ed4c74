package auth

import (
	"context"
	"hash/maphash"
	"runtime"
	"sync/atomic"

	"golang.org/x/crypto/bcrypt"

	"github.com/mcpgateway/mcp-gateway/internal/fairqueue"
)

// A password is refused only in a turn of its own, and each turn is one run of bcrypt. So neither the time of a
// refusal nor its effect on the others shows whether its name exists. But a turn whose answer is known hashes the
// password of a real user who is waiting. If that is right, the user gets in at once. So guesses at made-up names, and
// at users whose password is remembered, cost real users nothing.

// hasher keeps passwords from taking more than half of the processors.
type hasher struct {
	queue *fairqueue.Queue[*attempt]
	// wrong holds the attempts that have been refused lately, which are not hashed again.
	wrong *recentSet
	// compare is bcrypt's, except in tests.
	compare func(hash, password []byte) error
}

func newHasher() hasher {
	half := max(1, runtime.GOMAXPROCS(0)/2)
	return hasher{fairqueue.New[*attempt](half), newRecentSet(), bcrypt.CompareHashAndPassword}
}

// attempt is a name with a password.
type attempt struct {
	name, password string
	// user is a decoy unless known is set.
	user  *user
	known bool
	// sum is the digest of the password and of the hash that it is checked against.
	sum digest
	// lent reports that another's turn has been given to this attempt, and hashed that bcrypt has finished with it.
	lent, hashed atomic.Bool
}

// id differs for a name that has been added since its last attempt, even if the decoy had the same hash.
func (try *attempt) id() string {
	exists := "-"
	if try.known {
		exists = "+"
	}
	return exists + string(try.sum[:]) + try.name
}

func (try *attempt) isRight() bool { return try.known && try.user.remembers(try.sum) }

// needsHash reports whether only bcrypt can tell the answer. A user has one password, so once that is remembered,
// any other is wrong.
func (try *attempt) needsHash() bool {
	return try.known && !try.hashed.Load() && try.user.accepted.Load() == nil
}

// decide reports whether an attempt has been found right or wrong in time.
func (h hasher) decide(ctx context.Context, try *attempt, from fairqueue.Source) bool {
	id := try.id()
	if h.wrong.has(id) {
		return true
	}
	turn, outcome := h.queue.Wait(ctx, fairqueue.Request[*attempt]{Source: from, Subject: try.name, ID: id, Work: try})
	if outcome != fairqueue.Granted {
		return outcome == fairqueue.Dismissed || try.isRight()
	}
	defer h.queue.Release()
	if try.isRight() || h.wrong.has(id) {
		return true // another request has brought the same password meanwhile
	}
	h.hash(h.workFor(try, turn))
	if !try.isRight() {
		h.wrong.add(id)
		h.queue.Dismiss(id)
	}
	return true
}

// workFor returns the attempt to hash in try's turn. It has the same cost, so that the turn is as long.
func (h hasher) workFor(try *attempt, turn fairqueue.Turn) *attempt {
	if try.needsHash() {
		return try
	}
	other, found := h.queue.Peek(turn, func(other *attempt) bool {
		return other.needsHash() && !other.lent.Load() && other.user.cost == try.user.cost
	})
	if !found {
		return try
	}
	other.lent.Store(true)
	return other
}

func (h hasher) hash(try *attempt) {
	err := h.compare([]byte(try.user.hash), []byte(try.password))
	if err == nil && try.known {
		try.user.accepted.Store(new(try.sum))
		h.queue.Dismiss(try.id())
	}
	try.hashed.Store(true)
}

// recentSet holds 64-bit hashes of texts, under a secret seed. A new one overwrites whichever had its place.
type recentSet struct {
	seed   maphash.Seed
	places [1 << 16]atomic.Uint64
}

func newRecentSet() *recentSet { return &recentSet{seed: maphash.MakeSeed()} }

func (s *recentSet) place(text string) (*atomic.Uint64, uint64) {
	sum := maphash.String(s.seed, text)
	return &s.places[sum%uint64(len(s.places))], sum
}

func (s *recentSet) add(text string) {
	place, sum := s.place(text)
	place.Store(sum)
}

func (s *recentSet) has(text string) bool {
	place, sum := s.place(text)
	return place.Load() == sum
}
