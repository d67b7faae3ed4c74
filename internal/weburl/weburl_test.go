package weburl

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

func parse(t *testing.T, text string) *url.URL {
	t.Helper()
	u, err := url.Parse(text)
	check.OK(t, err)
	return u
}

func TestLoopbackIsOnlyWhatNoProxyIsAskedFor(t *testing.T) {
	for _, host := range []string{"localhost", "127.0.0.1", "127.8.9.1", "::1", "::ffff:127.0.0.1"} {
		check.Equal(t, host, IsLoopback(host), true)
	}
	for _, host := range []string{"", "LOCALHOST", "a.localhost", "localhost.example", "0.0.0.0", "192.0.2.1"} {
		check.Equal(t, host, IsLoopback(host), false)
	}
}

func TestOriginIgnoresOnlyASCIICaseAndTheDefaultPort(t *testing.T) {
	own := parse(t, "https://id.example/a")
	for other, want := range map[string]bool{
		"https://ID.example:443/b?c": true,
		"https://ann@id.example":     true,
		"http://id.example:443":      false,
		"https://id.example:8443":    false,
		"https://a.id.example":       false,
		"https://İd.example":         false,
	} {
		check.Equal(t, other, SameOrigin(own, parse(t, other)), want)
	}
	check.Equal(t, "two URLs without a host", SameOrigin(parse(t, "/a"), parse(t, "/b")), false)
}

func TestRedirectsAreBoundedAndNeverLeaveHTTPS(t *testing.T) {
	plain := &http.Request{URL: parse(t, "http://a.example")}
	secure := &http.Request{URL: parse(t, "https://a.example")}
	follow := FollowRedirects(2)
	check.OK(t, follow(plain, []*http.Request{plain}))
	check.OK(t, follow(secure, []*http.Request{plain, secure}))
	check.Equal(t, "back to http", follow(plain, []*http.Request{plain, secure}), ErrLeavesHTTPS)
	check.Contains(t, fmt.Sprint(follow(secure, slices.Repeat([]*http.Request{secure}, 3))), "more than 2")
}
