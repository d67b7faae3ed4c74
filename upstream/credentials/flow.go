package credentials

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/mcpgateway/mcp-gateway/internal/oauthquirk"
)

// flowLife is how long a user has at the authorization server.
const flowLife = 10 * time.Minute

// flow is an authorization under way. It is stored under its user and server,
// so a user has one for each server, and nobody else can finish it.
type flow struct {
	State, Verifier, Redirect string
	tie
	// SendsIssuer reports that the issuer names itself in every response (RFC 9207).
	SendsIssuer bool
	// StatedIssuer is how it does so, which may differ from the grant's.
	StatedIssuer string
	Grant        grant
	// LastDrop is the user's, as it was when they began.
	LastDrop string
}

// Begin returns the URL at which a user authorizes the gateway. page is the URL of the
// server's own page, and scope what the server has asked for beyond the usual.
func (s *Server) Begin(ctx context.Context, user, page, scope string) (string, error) {
	lastDrop, err := s.host.Vault.lastDrop(ctx, user)
	if err != nil {
		return "", err
	}
	at, err := s.discover(ctx)
	if err != nil {
		return "", err
	}
	g := grant{
		Issuer: at.name, TokenURL: at.TokenEndpoint,
		RevocationURL: at.RevocationEndpoint, Resource: at.resource,
	}
	g.Client, err = s.clientAt(ctx, at, page)
	if err != nil {
		return "", err
	}
	g.Scopes, err = s.scopesFor(ctx, user, at, scope)
	if err != nil {
		return "", err
	}
	f := &flow{
		State: rand.Text(), Verifier: oauth2.GenerateVerifier(), Redirect: page + CallbackPath, tie: s.tie(),
		SendsIssuer: at.AuthorizationResponseIssParameterSupported, StatedIssuer: at.Issuer,
		Grant: g, LastDrop: lastDrop,
	}
	err = update(ctx, s.host.Vault, flows.For(user), s.keyOf(user), flowLife, func(*flow) *flow { return f })
	if err != nil {
		return "", err
	}
	request := oauth2.Config{
		ClientID: g.Client.ID, RedirectURL: f.Redirect, Scopes: g.Scopes,
		Endpoint: oauth2.Endpoint{AuthURL: at.AuthorizationEndpoint},
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(f.Verifier)}
	if g.Resource != "" {
		options = append(options, oauth2.SetAuthURLParam("resource", g.Resource))
	}
	if slices.Contains(g.Scopes, offlineAccess) && !oauthquirk.IsEntra(at.AuthorizationEndpoint) {
		// OpenID Connect ignores that scope without this.
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	for name, values := range oauthquirk.OfflineParameters(at.AuthorizationEndpoint) {
		options = append(options, oauth2.SetAuthURLParam(name, values[0]))
	}
	return request.AuthCodeURL(f.State, options...), nil
}

const offlineAccess = "offline_access"

// scopesFor keeps those asked for before, so that gaining one loses no other.
func (s *Server) scopesFor(ctx context.Context, user string, at *authority, more string) ([]string, error) {
	first := s.config.Credentials.OAuth.Scopes
	if len(first) == 0 {
		first = at.scopes
	}
	scopes := slices.Concat(first, strings.Fields(more))
	earlier, err := s.account(ctx, user)
	if earlier != nil && sameIssuer(earlier.Grant.Issuer, at.name) {
		scopes = append(scopes, earlier.Grant.Scopes...)
	}
	// Alone, it would replace the issuer's default scopes.
	if len(scopes) > 0 && slices.Contains(at.ScopesSupported, offlineAccess) {
		scopes = append(scopes, offlineAccess)
	}
	slices.Sort(scopes)
	scopes = slices.Compact(scopes)
	if len(strings.Join(scopes, " ")) > 2*maxScope {
		return nil, errors.New(`it asks for too many scopes; the operator can list the needed ones in "scopes"`)
	}
	return scopes, err
}

// ErrNoFlow refuses a response that is not to this user's latest request.
var ErrNoFlow = errors.New("you did not begin this connection, or it has expired or been finished")

// Finish takes the authorization server's response, as the user's browser has brought it.
func (s *Server) Finish(ctx context.Context, user string, response url.Values) error {
	f, err := s.takeFlow(ctx, user, response.Get("state"))
	if err != nil {
		return err
	}
	// Nothing else in a response from another issuer is acted on, or shown.
	if !f.isFromIssuer(response) {
		return errors.New("the response is not from the issuer that was asked")
	}
	if refusal := response.Get("error"); refusal != "" || response.Get("code") == "" {
		return fmt.Errorf("its issuer did not grant access (%s)", errorCode.FindString(refusal))
	}
	t, err := s.oauthHTTP.requestToken(ctx, f.Grant.TokenURL, f.Grant.client(s.config.Credentials.OAuth), url.Values{
		"grant_type": {"authorization_code"}, "code": {response.Get("code")}, "code_verifier": {f.Verifier},
		"redirect_uri": {f.Redirect}, "resource": {f.Grant.Resource},
	})
	if err != nil {
		s.forgetClient(ctx, f.Grant.Client, err)
		return err
	}
	a := account{Grant: f.Grant, Subject: subjectOf(t)}
	a.setToken(t)
	return s.save(ctx, user, a, f.LastDrop)
}

// isFromIssuer makes the check of RFC 9207 §2.4, which allows no other spelling.
func (f *flow) isFromIssuer(response url.Values) bool {
	named, ok := response["iss"]
	if !ok {
		return !f.SendsIssuer
	}
	// A flow that the first release began has no StatedIssuer.
	return len(named) == 1 && oauthquirk.NamesIssuer(cmp.Or(f.StatedIssuer, f.Grant.Issuer), named[0])
}

func (s *Server) takeFlow(ctx context.Context, user, state string) (*flow, error) {
	f, stored, err := read[flow](ctx, s.host.Vault, flows, s.keyOf(user))
	if err != nil {
		return nil, err
	}
	if f == nil || !s.accepts(f.tie, f.Grant) || subtle.ConstantTimeCompare([]byte(f.State), []byte(state)) != 1 {
		return nil, ErrNoFlow
	}
	taken, err := s.host.Vault.store.Swap(ctx, flows, s.keyOf(user), stored, nil, 0)
	if err != nil {
		return nil, errStore
	}
	if !taken {
		return nil, ErrNoFlow
	}
	return f, nil
}
