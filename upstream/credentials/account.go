package credentials

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/upstream"
)

const (
	// accountLife is how long an account is kept unused, so that those of people who have left go.
	accountLife = 180 * 24 * time.Hour
	// keepEvery is how often using an account starts that time anew.
	keepEvery = 24 * time.Hour
)

// account is what one user has connected to one server.
type account struct {
	// ID lasts while the account is known to be the same, and so do the user's sessions.
	// Consent changes each time the user gives it.
	ID, Consent string
	tie
	// Subject is who the user is at the issuer, if its tokens say.
	Subject     string
	Since, Kept time.Time
	// Token is an access token or a key. It is empty once the authorization server has withdrawn it.
	Token, Refresh  string
	Expiry, RenewAt time.Time
	Grant           grant
	Standing        standing `json:",omitempty"`
}

// tie says what an account was made for. It is used for nothing else.
type tie struct {
	// For is the kind of credential, and its recipient.
	For string
	// Addresses are those that a command is told of. It is nil in a record from before they were stored.
	Addresses *string `json:",omitempty"`
}

// grant is where an account's tokens come from.
type grant struct {
	Issuer, TokenURL, RevocationURL, Resource string
	Client                                    client
	// Scopes are those that were asked for.
	Scopes []string
}

func (a *account) setToken(t *oauth2.Token) {
	a.Token, a.Expiry = t.AccessToken, t.Expiry
	a.RenewAt = time.Time{}
	a.Standing = standingGood
	if t.RefreshToken != "" {
		a.Refresh = t.RefreshToken
	}
	if !t.Expiry.IsZero() {
		a.RenewAt = renewalTime(t.Expiry)
	}
}

// subjectOf needs no signature checked, since t has come straight from the issuer.
func subjectOf(t *oauth2.Token) string {
	idToken, _ := t.Extra("id_token").(string)
	for _, text := range []string{t.AccessToken, idToken} {
		var claims jwt.RegisteredClaims
		if _, _, err := jwt.NewParser().ParseUnverified(text, &claims); err == nil && claims.Subject != "" {
			return claims.Subject
		}
	}
	return ""
}

// compare reports whether two accounts are one at their issuer, and whether that is known at all.
func (a *account) compare(b *account) (same, known bool) {
	if !sameIssuer(a.Grant.Issuer, b.Grant.Issuer) {
		return false, true
	}
	known = a.Subject != "" && b.Subject != ""
	return known && a.Subject == b.Subject, known
}

func expired(t time.Time) bool { return !t.IsZero() && time.Now().After(t) }

func (a *account) usable() bool {
	return a != nil && a.Token != "" && (a.Refresh != "" || !expired(a.Expiry))
}

func (a *account) consent() string {
	if a == nil {
		return ""
	}
	return a.Consent
}

func (s *Server) keyOf(user string) string { return accountKey(s.config.Name, user) }

// purpose is the kind of credential, and its recipient. Stored accounts have it, so its form must not change.
func (s *Server) purpose() string {
	if s.config.Credentials.OAuth != nil {
		return "oauth " + recipientOf(&s.config)
	}
	return "key " + recipientOf(&s.config)
}

// tie returns that of an account which is made now.
func (s *Server) tie() tie { return tie{For: s.purpose(), Addresses: &s.addresses} }

// accepts reports whether what was made with this tie and grant suits the server as it is configured now.
func (s *Server) accepts(made tie, g grant) bool {
	if made.Addresses != nil && *made.Addresses != s.addresses {
		return false
	}
	o := s.config.Credentials.OAuth
	return made.For == s.purpose() && (o == nil || o.Issuer == "" || sameIssuer(o.Issuer, g.Issuer))
}

// account returns nil if the user has none. Reading one counts as using it.
func (s *Server) account(ctx context.Context, user string) (*account, error) {
	vault, key := s.host.Vault, s.keyOf(user)
	a, stored, err := read[account](ctx, vault, accounts, key)
	if a == nil {
		return nil, err
	}
	if !s.accepts(a.tie, a.Grant) {
		s.warnOfTie.Do(func() {
			s.log.Warn("users must connect again, since the server's program, addresses or credentials have changed; " +
				"undoing the change brings their accounts back")
		})
		return nil, nil
	}
	// An earlier record is tied to the addresses that it is first used with.
	isUntied := a.Addresses == nil && s.config.Command != ""
	if isUntied || time.Since(a.Kept) > keepEvery {
		a.Kept, a.tie = time.Now(), s.tie()
		if sealed, err := vault.seal(accounts, key, a); err == nil {
			// If this fails, the next read tries again.
			_, _ = vault.store.Swap(ctx, accounts, key, stored, sealed, accountLife)
		}
	}
	return a, nil
}

// Status is what a user may be shown of their account.
type Status struct {
	// Since is zero if there is none.
	Since time.Time
	// Lapsed reports that it has to be connected again, and Rejected that the reason is the server's refusal of it.
	Lapsed, Rejected bool
	// Untried reports that the server has not yet been seen to accept its key.
	Untried bool
	Scopes  []string
}

// Status returns that of a user's account.
func (s *Server) Status(ctx context.Context, user string) (Status, error) {
	a, err := s.account(ctx, user)
	if a == nil {
		return Status{}, err
	}
	return Status{
		Since: a.Since, Lapsed: !a.usable() || a.rejected(), Rejected: a.usable() && a.rejected(),
		Untried: a.Standing == standingUntried, Scopes: a.Grant.Scopes,
	}, nil
}

// save stores an account, unless the user's accounts have been dropped since its connection read lastDrop.
func (s *Server) save(ctx context.Context, user string, a account, lastDrop string) error {
	if err := s.host.Vault.checkNoDropSince(ctx, user, lastDrop); err != nil {
		if errors.Is(err, errDropped) {
			s.revoke(ctx, user, &a)
		}
		return err
	}
	ctx = context.WithoutCancel(ctx) // once the account is stored, the second check must be made
	a.Consent = rand.Text()
	a.tie = s.tie()
	a.Since = time.Now()
	a.Kept = a.Since
	var displaced *account
	err := update(ctx, s.host.Vault, accounts, s.keyOf(user), accountLife, func(old *account) *account {
		a.ID = a.Consent
		displaced = nil // from an earlier try
		if old == nil {
			return &a
		}
		if same, known := a.compare(old); same {
			a.ID = old.ID
		} else if known {
			// If it may be the same account, revoking its tokens could end the new ones too (RFC 7009 §2.1).
			displaced = old
		}
		return &a
	})
	if err != nil {
		return err
	}
	if err := s.host.Vault.checkNoDropSince(ctx, user, lastDrop); err != nil {
		s.takeBack(ctx, user, &a)
		return err
	}
	s.log.Info("a user connected an account", "user", user)
	s.announce(ctx, user)
	if displaced != nil {
		s.revoke(ctx, user, displaced)
	}
	return nil
}

// takeBack deletes an account that has just been stored, and that a Drop may have missed.
func (s *Server) takeBack(ctx context.Context, user string, a *account) {
	err := update(ctx, s.host.Vault, accounts, s.keyOf(user), accountLife, func(stored *account) *account {
		if stored.consent() == a.Consent {
			return nil
		}
		return stored
	})
	if err != nil {
		s.log.Warn("an account that was connected during a drop may still be stored", "user", user, "error", err)
	}
	s.announce(ctx, user)
	s.revoke(ctx, user, a)
}

// Disconnect forgets a user's account, ends its sessions, and has its tokens revoked.
func (s *Server) Disconnect(ctx context.Context, user string) error {
	if err := s.host.Vault.noteDisconnect(ctx, s.keyOf(user)); err != nil {
		return err
	}
	gone, err := s.host.Vault.deleteAccount(ctx, s.keyOf(user))
	if err != nil || gone == nil {
		return err
	}
	s.log.Info("a user disconnected an account", "user", user)
	s.announce(ctx, user)
	s.revoke(ctx, user, gone)
	return nil
}

const notRevoked = "a former account's token was not revoked"

// revoke goes on if the browser leaves, since the tokens are no longer stored for another try.
func (s *Server) revoke(ctx context.Context, user string, gone *account) {
	if err := gone.revoke(context.WithoutCancel(ctx), s.oauthHTTP, s.config.Credentials.OAuth); err != nil {
		s.log.Warn(notRevoked, "user", user, "error", err)
	}
}

func (a *account) revoke(ctx context.Context, w *oauthHTTP, configured *config.UserOAuth) (err error) {
	for _, token := range []string{a.Refresh, a.Token} {
		if token != "" && a.Grant.RevocationURL != "" {
			err = cmp.Or(w.revoke(ctx, a.Grant.RevocationURL, a.Grant.client(configured), token), err)
		}
	}
	return err
}

var errNotConnected = new(upstream.ConsentError)
