package auth

import (
	"crypto/rsa"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/mcpgateway/mcp-gateway/config"
)

func TestRotation(t *testing.T) {
	var clock clock
	p := newProvider(t, httptest.NewServer)
	a := build(t, configWith(p.issuer()), Options{now: clock.now})
	token := p.token(oldKey, "old")
	old := accepted(t, a, token)
	is(t, "another algorithm than the key's", refusal(t, a, bearer(sign(jwt.SigningMethodPS256, oldKey, "old", claimsOf(p.URL, nil)))), errSignature)
	p.publish(map[string]*rsa.PrivateKey{"old": oldKey, "new": newKey})
	fresh := accepted(t, a, p.token(newKey, "new"))
	accepted(t, a, p.token(newKey, ""))
	is(t, "while both are published", a.Recheck(old), nil)

	p.publish(map[string]*rsa.PrivateKey{"new": newKey})
	clock.advance(refreshAfter)
	is(t, "the check that starts a refresh", a.Recheck(fresh), nil)
	settle(a)
	is(t, "old stream", a.Recheck(old), ErrRevoked)
	is(t, "old cached token", refusal(t, a, token), errSignature)
	is(t, "new stream", a.Recheck(fresh), nil)
}

func TestUnknownKeyIDsCauseFewFetches(t *testing.T) {
	p := newProvider(t, httptest.NewServer)
	a := build(t, configWith(p.issuer()), Options{})
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for n := range 10 {
				is(t, "unknown id", refusal(t, a, p.token(newKey, fmt.Sprint(worker, n))), errSignature)
			}
		})
	}
	group.Wait()
	equal(t, "fetches", p.fetches.Load(), fetchBurst)
}

func TestUnreachableKeysRefuseAndRecover(t *testing.T) {
	var clock clock
	p := newProvider(t, httptest.NewServer)
	a := build(t, configWith(p.issuer()), Options{now: clock.now})
	token := p.token(oldKey, "old")
	c := accepted(t, a, token)
	p.documents.Delete("/keys")
	is(t, "unknown id", refusal(t, a, p.token(newKey, "new")), ErrUnavailable)
	is(t, "keys still young", refusal(t, a, token), nil)
	clock.advance(trustFor)
	is(t, "keys too old", refusal(t, a, token), ErrUnavailable)
	is(t, "stream", a.Recheck(c), ErrUnavailable)
	settle(a)
	p.publish(map[string]*rsa.PrivateKey{"old": oldKey})
	clock.advance(fetchEvery)
	accepted(t, a, token)
}

func TestReloadKeepsKeysAfterTheOldIsClosed(t *testing.T) {
	p := newProvider(t, httptest.NewServer)
	first := build(t, configWith(p.issuer()), Options{})
	settle(first)
	second := build(t, configWith(p.issuer()), Options{Previous: first})
	first.Close()
	first.Close()
	accepted(t, second, p.token(oldKey, "old"))
	equal(t, "fetches", p.fetches.Load(), 1)
	p.publish(map[string]*rsa.PrivateKey{"new": newKey})
	accepted(t, second, p.token(newKey, "new"))
}

func TestBuildDoesNotWaitAndCloseEndsTheFetch(t *testing.T) {
	arrived := make(chan struct{})
	hung := &provider{Server: httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-r.Context().Done()
	}))}
	defer hung.Close()
	a := build(t, configWith(hung.issuer()), Options{})
	<-arrived
	accepted(t, a, bearer("one-key"))
	a.Close()
	is(t, "token", refusal(t, a, hung.token(oldKey, "old")), ErrUnavailable)
}

func TestDiscovery(t *testing.T) {
	const openID = "/realm/.well-known/openid-configuration"
	plain := newProvider(t, httptest.NewServer)
	for name, c := range map[string]struct {
		path, issuer, keysAt string
		want                 error
	}{
		"OpenID Connect":    {openID, "/realm/", "", nil},
		"RFC 8414":          {"/.well-known/oauth-authorization-server/realm", "/realm/", "", nil},
		"another issuer":    {openID, "/realm", "", ErrUnavailable},
		"keys without TLS":  {openID, "/realm/", plain.URL, ErrUnavailable},
		"nothing published": {"/elsewhere", "/realm/", "", ErrUnavailable},
	} {
		p := newProvider(t, httptest.NewTLSServer)
		if c.keysAt == "" {
			c.keysAt = p.URL
		}
		p.documents.Store(c.path, map[string]string{"issuer": p.URL + c.issuer, "jwks_uri": c.keysAt + "/keys"})
		source := config.Issuer{Issuer: p.URL + "/realm/", Audience: []string{audience}, TenantClaim: "org", CAFile: filepath.Join(t.TempDir(), "ca.pem")}
		is(t, "writing", os.WriteFile(source.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Certificate().Raw}), 0o600), nil)
		token := bearer(sign(jwt.SigningMethodRS256, oldKey, "old", claimsOf(source.Issuer, nil)))
		is(t, name, refusal(t, build(t, configWith(source), Options{}), token), c.want)
	}
}

func FuzzKeySet(f *testing.F) {
	f.Add([]byte(`{"keys":[{"kty":"oct","k":"c2VjcmV0"},{"kty":"RSA","n":"AQAB","e":"AQAB"},{"kty":"EC","crv":"P-256","x":"AA","y":"AA"}]}`))
	f.Add([]byte(`{"keys":[{"kty":"OKP","crv":"Ed25519","x":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"}]}`))
	f.Fuzz(func(t *testing.T, document []byte) {
		keys, _ := parseKeySet(document)
		for _, key := range keys {
			equal(t, "a public key that equals itself", key.equal(key), true)
			for _, name := range new(config.Issuer).PossibleAlgorithms() {
				equal(t, "refuses a blank signature", jwt.GetSigningMethod(name).Verify("text", make([]byte, 32), key.material) != nil, true)
			}
		}
	})
}
