package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/bcrypt"

	"github.com/mcpgateway/mcp-gateway/config"
)

const (
	passwordCost = 12
	// maxPassword is the number of bytes that bcrypt reads.
	maxPassword = 72
)

var errPassword = invalid("the user name or password is wrong")

// HashPassword returns the bcrypt hash that the configuration takes.
func HashPassword(password string) (string, error) {
	if password == "" || len(password) > maxPassword {
		return "", fmt.Errorf("a password must be 1 to %d bytes long", maxPassword)
	}
	if hasNUL(password) {
		return "", errors.New("a password must not contain a NUL byte")
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), passwordCost)
	return string(hash), err
}

// hasNUL finds a byte that RFC 7617 forbids, and that would give a user several passwords: to bcrypt, "a\x00a" is "a".
func hasNUL(password string) bool { return strings.Contains(password, "\x00") }

type user struct {
	caller *Caller
	hash   string
	cost   int
	// accepted is the salted digest of the password that bcrypt last accepted. A reload that keeps hash shares it.
	accepted *atomic.Pointer[digest]
}

func (u *user) remembers(sum digest) bool {
	accepted := u.accepted.Load()
	return accepted != nil && subtle.ConstantTimeCompare(accepted[:], sum[:]) == 1
}

type users struct {
	byName map[string]*user
	all    []*user
}

func indexUsers(tenants []config.Tenant, previous users) users {
	index := users{byName: map[string]*user{}}
	for _, t := range tenants {
		for _, source := range t.Users {
			u := &user{caller: newCaller(KindUser, t.Name, source.Name), hash: source.PasswordHash}
			u.cost, _ = bcrypt.Cost([]byte(u.hash)) // a hash that does not parse matches no password
			u.caller.Grant = source.Grant
			u.caller.digest = sha256.Sum256([]byte(u.hash))
			u.accepted = new(atomic.Pointer[digest])
			if old := previous.byName[source.Name]; old != nil && old.hash == u.hash {
				u.accepted = old.accepted
			}
			index.byName[source.Name] = u
			index.all = append(index.all, u)
		}
	}
	return index
}

// find gives an unknown name a real user as a decoy, the same each time and on each
// replica, so that it takes as long as a known one even where the hashes' costs differ.
func (s users) find(name string) (u *user, known bool) {
	sum := sha256.Sum256([]byte(s.all[0].hash + name))
	u, known = s.byName[name]
	if !known {
		u = s.all[binary.BigEndian.Uint64(sum[:])%uint64(len(s.all))]
	}
	return u, known
}

func (a *Authenticator) identifyUser(ctx context.Context, encoded string, from Origin) (*Caller, error) {
	pair, err := base64.StdEncoding.DecodeString(encoded)
	name, password, _ := strings.Cut(string(pair), ":")
	if err != nil || password == "" || len(password) > maxPassword || hasNUL(password) {
		return nil, errPassword
	}
	u, known := a.users.find(name)
	sum := sha256.Sum256([]byte(u.hash + password))
	if known && u.remembers(sum) {
		return u.caller, nil
	}
	try := &attempt{name: name, password: password, user: u, known: known, sum: sum}
	if !a.hasher.decide(ctx, try, from()) {
		return nil, ErrUnavailable
	}
	if !try.isRight() {
		return nil, errPassword
	}
	return u.caller, nil
}
