// Package weburl answers the questions about a URL on which trust depends: whether it is on this machine,
// whether it has another's origin, and whether a redirect may lead there.
package weburl

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
)

// IsLoopback reports whether what is sent to a host stays on this machine. It resolves no names. Names such as
// LOCALHOST and a.localhost do not count, since net/http sends requests for them to the environment's proxy.
func IsLoopback(host string) bool {
	if host == "localhost" {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}

// Origin returns u's scheme, host and port, in one spelling for each origin (RFC 6454 §4).
func Origin(u *url.URL) string {
	return strings.Map(lowerASCII, u.Scheme+"://"+httpclient.Address(u))
}

// lowerASCII leaves other letters alone: the lower case of "İ" is "i", but a host with it is another host.
func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// SameOrigin reports whether two URLs have one origin. A URL without a host has none.
func SameOrigin(a, b *url.URL) bool { return a.Host != "" && Origin(a) == Origin(b) }

// ErrLeavesHTTPS is the error for a redirect after which anyone on the way could change the answer.
var ErrLeavesHTTPS = errors.New("a redirect leaves https")

// FollowRedirects returns an http.Client's CheckRedirect that follows up to limit, and none that leaves HTTPS.
func FollowRedirects(limit int) func(*http.Request, []*http.Request) error {
	return func(next *http.Request, via []*http.Request) error {
		switch {
		case len(via) > limit:
			return fmt.Errorf("more than %d redirects", limit)
		case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
			return ErrLeavesHTTPS
		}
		return nil
	}
}

// NoRedirects is an http.Client's CheckRedirect that returns a redirect as the response.
func NoRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
