package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/fairqueue"
)

// occupy takes every turn to hash, for good.
func occupy(h hasher) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	for outcome := fairqueue.Granted; outcome == fairqueue.Granted; {
		_, outcome = h.queue.Wait(ctx, fairqueue.Request[*attempt]{})
	}
}

const hashTime = 250 * time.Millisecond

// slowToHash has these users. It hashes one password at a time, in hashTime, and "right" is the right one.
func slowToHash(t *testing.T, names ...string) *Authenticator {
	t.Helper()
	cfg := withUser(configWith(), "right")
	model := cfg.Tenants[1].Users[0]
	cfg.Tenants[1].Users = nil
	for _, name := range names {
		cfg.Tenants[1].Users = append(cfg.Tenants[1].Users, config.User{Name: name, PasswordHash: model.PasswordHash})
	}
	a := build(t, cfg, Options{})
	a.hasher.queue = fairqueue.New[*attempt](1)
	a.hasher.compare = func(_, password []byte) error {
		time.Sleep(hashTime)
		if string(password) != "right" {
			return bcrypt.ErrMismatchedHashAndPassword
		}
		return nil
	}
	return a
}

func signIn(ctx context.Context, a *Authenticator, name, password string, from fairqueue.Source) error {
	_, err := a.IdentifyFrom(ctx, basic(name, password), func() fairqueue.Source { return from })
	return err
}

// guessing is a flood in which each guesser sends one request after another.
type guessing struct {
	guessers int
	// name has a %d if each guess is at another name.
	name string
	// keepsConnection and elsewhere are what could tell the guessers from the user.
	keepsConnection, elsewhere bool
	// insists repeats a guess until it has been refused.
	insists bool
}

var balancer = netip.MustParseAddr("192.0.2.1")

func (g guessing) run(ctx context.Context, a *Authenticator, guesser int) {
	from := fairqueue.Source{Address: balancer, Connection: fmt.Sprint(guesser)}
	if g.elsewhere {
		from.Address = netip.MustParseAddr(fmt.Sprintf("2001:db8::%x", guesser))
	}
	for guess, sent := guesser, 0; ctx.Err() == nil; sent++ {
		if !g.keepsConnection {
			from.Connection = fmt.Sprint(guesser, "/", sent)
		}
		err := signIn(ctx, a, strings.Replace(g.name, "%d", fmt.Sprint(guess), 1), fmt.Sprint(guess), from)
		if !g.insists || !errors.Is(err, ErrUnavailable) {
			guess += g.guessers
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func TestGuessesDoNotKeepAFirstSignInOut(t *testing.T) {
	const soon = 5 * hashTime
	for _, c := range []struct {
		guessing
		within time.Duration
	}{
		{guessing{guessers: 200, name: "bob", insists: true}, soon},
		{guessing{guessers: 200, name: "nobody%d", insists: true}, soon},
		{guessing{guessers: 200, name: "ann", elsewhere: true, insists: true}, soon},
		{guessing{guessers: 200, name: "ann", keepsConnection: true}, soon},
		{guessing{guessers: 200, name: "ann"}, fairqueue.MaxWait + soon},
		// Nothing tells these from the user, who gets in once each has had a turn or two.
		{guessing{guessers: 60, name: "ann", insists: true}, 2 * 60 * hashTime},
	} {
		synctest.Test(t, func(t *testing.T) {
			a := slowToHash(t, "ann", "bob")
			ctx, stop := context.WithCancel(t.Context())
			var guessers sync.WaitGroup
			for guesser := range c.guessers {
				guessers.Go(func() { c.run(ctx, a, guesser) })
			}
			time.Sleep(3 * fairqueue.MaxWait)
			began, err := time.Now(), ErrUnavailable
			for errors.Is(err, ErrUnavailable) && time.Since(began) < time.Minute {
				err = signIn(ctx, a, "ann", "right", fairqueue.Source{Address: balancer, Connection: "the user's"})
			}
			if took := time.Since(began); err != nil || took > c.within {
				t.Errorf("%+v: got %v after %v", c.guessing, err, took)
			}
			stop()
			guessers.Wait()
		})
	}
}

// signInBeside returns the time and the error of ann's first request, which comes at the given time of a flood. Each
// guess comes from her address, on a new connection.
func signInBeside(t *testing.T, a *Authenticator, at time.Duration, name func(guess int) string) (time.Duration, error) {
	ctx, stop := context.WithCancel(t.Context())
	var guesses sync.WaitGroup
	defer guesses.Wait()
	defer stop()
	guesses.Go(func() {
		for guess := 0; ctx.Err() == nil; guess++ {
			from := fairqueue.Source{Address: balancer, Connection: fmt.Sprint(guess)}
			guesses.Go(func() { _ = signIn(ctx, a, name(guess), fmt.Sprint(guess), from) })
			time.Sleep(23 * time.Millisecond)
		}
	})
	time.Sleep(at)
	began := time.Now()
	err := signIn(ctx, a, "ann", "right", fairqueue.Source{Address: balancer, Connection: "the user's"})
	return time.Since(began), err
}

func TestGuessesAtUsersWhoHaveSignedInDelayNobody(t *testing.T) {
	names := []string{"ann"}
	for n := range 49 {
		names = append(names, fmt.Sprint("colleague", n))
	}
	synctest.Test(t, func(t *testing.T) {
		a := slowToHash(t, names...)
		for _, name := range names[1:] {
			is(t, name, signIn(t.Context(), a, name, "right", fairqueue.Source{}), nil)
		}
		took, err := signInBeside(t, a, 3*fairqueue.MaxWait, func(guess int) string { return names[guess%len(names)] })
		if err != nil || took > 5*hashTime {
			t.Errorf("got %v after %v", err, took)
		}
	})
}

func TestMadeUpNamesDoNotHideAUserAmongGuessesAtAnother(t *testing.T) {
	for turn := range 16 {
		synctest.Test(t, func(t *testing.T) {
			at := 3*fairqueue.MaxWait + time.Duration(turn)*hashTime + time.Millisecond
			took, err := signInBeside(t, slowToHash(t, "ann", "bob"), at, func(guess int) string {
				if guess%10 == 0 {
					return fmt.Sprint("nobody", guess)
				}
				return "bob"
			})
			if err != nil || took > 5*hashTime {
				t.Errorf("after %v of guesses: got %v after %v", at, err, took)
			}
		})
	}
}

func TestPasswordWithNULIsRefused(t *testing.T) {
	a := build(t, withUser(configWith(), "right"), Options{})
	is(t, "one that bcrypt takes for the right one", refusal(t, a, basic("ann", "right\x00right")), errPassword)
	_, err := HashPassword("a\x00b")
	equal(t, "hashing one", err, "a password must not contain a NUL byte")
}

func TestRefusalsUnderAFloodDoNotShowWhichNamesExist(t *testing.T) {
	// The same guesses go to gateways that have different users.
	answers := func(signedIn bool, users ...string) (log [120]string) {
		synctest.Test(t, func(t *testing.T) {
			a := slowToHash(t, users...)
			if signedIn {
				u := a.users.all[0]
				u.accepted.Store(new(sha256.Sum256([]byte(u.hash + "right"))))
			}
			var guessers sync.WaitGroup
			for n := range log {
				guessers.Go(func() {
					began := time.Now()
					name := []string{"ann", "bob", "bob", "eve", "joe"}[n%5]
					err := signIn(t.Context(), a, name, fmt.Sprint(n%47), fairqueue.Source{Connection: fmt.Sprint(n % 7)})
					log[n] = fmt.Sprint(name, time.Since(began), err)
				})
				time.Sleep(61*time.Millisecond + time.Duration(n)) // so that no two things happen at one instant
			}
			guessers.Wait()
		})
		return log
	}
	none := answers(false, "someone else")
	equal(t, "some were turned away", strings.Contains(fmt.Sprint(none), ErrUnavailable.Error()), true)
	equal(t, "with one of the names", answers(false, "bob"), none)
	equal(t, "with all of them", answers(false, "ann", "bob", "eve", "joe"), none)
	equal(t, "with one who has signed in", answers(true, "bob", "ann"), none)
}

func TestRequestsWithOnePasswordShareOneHash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := slowToHash(t, "ann")
		for password, want := range map[string]error{"right": nil, "old": errPassword} {
			began := time.Now()
			var all sync.WaitGroup
			for range 50 {
				all.Go(func() { is(t, password, signIn(t.Context(), a, "ann", password, fairqueue.Source{}), want) })
			}
			all.Wait()
			equal(t, password+": time", time.Since(began), hashTime)
		}
	})
}

func TestWrongPasswordIsHashedOnceAndOnlyUntilItIsRight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := build(t, withUser(configWith(), "old"), Options{})
		is(t, "before it is set", refusal(t, a, basic("ann", "new")), errPassword)
		is(t, "under another name", refusal(t, a, basic("bob", "old")), errPassword)
		accepted(t, a, basic("ann", "old"))
		accepted(t, build(t, withUser(configWith(), "new"), Options{Previous: a}), basic("ann", "new"))
		occupy(a.hasher)
		is(t, "with no turn to hash", refusal(t, a, basic("ann", "new")), errPassword)
		is(t, "an unknown name alike", refusal(t, a, basic("bob", "old")), errPassword)
	})
}
