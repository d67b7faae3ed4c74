// Package safefetch makes HTTP clients for URLs that were learned from a client or an upstream,
// and so must not lead into the gateway's own network.
package safefetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

const (
	defaultMaxBody = 1 << 20
	defaultTimeout = 10 * time.Second
	maxHeaders     = 64 << 10
	maxRedirects   = 3
	maxAddresses   = 8
)

// ErrRefused marks a URL that was not fetched because of where it leads.
var ErrRefused = errors.New("only HTTPS URLs at public addresses are fetched, unless the operator allows the host")

// Options may all be zero.
type Options struct {
	// Allow lists the hosts that may be private, and reached over plain HTTP:
	// "login.example.com", "*.example.com" or an IP address, each with or without ":port".
	Allow []string
	// MaxBody bounds a response's decoded body; reading on gives an *http.MaxBytesError. Default: 1 MiB.
	MaxBody int64
	// Timeout bounds a request with its redirects and body. Default: 10 seconds.
	Timeout time.Duration
	// TLS replaces the default settings, as to trust more authorities.
	TLS *tls.Config
	// Proxy names the proxy for a request, as http.ProxyFromEnvironment does. Default: none.
	Proxy func(*http.Request) (*url.URL, error)
	// Resolve and Dial replace the system's. Dial is only given addresses that passed the check.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

// New returns a client that keeps no connection, so it needs no closing. Only a GET follows redirects, up to three.
func New(o Options) *http.Client {
	if o.Resolve == nil {
		o.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if o.Dial == nil {
		o.Dial = new(net.Dialer).DialContext
	}
	o.MaxBody = cmp.Or(o.MaxBody, defaultMaxBody)
	o.Timeout = cmp.Or(o.Timeout, defaultTimeout)
	g := &guard{Options: o}
	g.direct = &http.Transport{
		DialContext: g.dial, TLSClientConfig: o.TLS, TLSHandshakeTimeout: o.Timeout,
		DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaders,
	}
	g.proxied = g.direct.Clone()
	g.proxied.DialContext = nil // it dials only the proxy, which the operator named
	g.proxied.Proxy = o.Proxy
	return &http.Client{Transport: g, Timeout: o.Timeout, CheckRedirect: checkRedirect}
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if via[0].Method != http.MethodGet {
		return http.ErrUseLastResponse // its body may hold a credential
	}
	err := weburl.FollowRedirects(maxRedirects)(next, via)
	if errors.Is(err, weburl.ErrLeavesHTTPS) {
		return ErrRefused
	}
	return err
}

type guard struct {
	Options
	direct, proxied *http.Transport
}

// RoundTrip sees each redirect too.
func (g *guard) RoundTrip(r *http.Request) (*http.Response, error) {
	next, err := g.route(r)
	if err != nil {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, err
	}
	response, err := next.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, g.MaxBody)
	}
	return response, err
}

// route gives the proxy only HTTPS requests, for hosts that are public as seen from here or that the operator allows.
// The proxy looks the name up again. If that leads elsewhere, the server there lacks the name's certificate,
// and so is sent no request.
func (g *guard) route(r *http.Request) (*http.Transport, error) {
	host := r.URL.Hostname()
	if r.URL.Scheme != "https" && !g.allows(host, cmp.Or(r.URL.Port(), "80")) {
		return nil, ErrRefused
	}
	if r.URL.Scheme != "https" || g.Proxy == nil {
		return g.direct, nil
	}
	proxy, err := g.Proxy(r)
	if proxy == nil || err != nil {
		return g.direct, err
	}
	addresses, _ := g.resolve(r.Context(), host) // behind a proxy, public names may have no address
	switch {
	case slices.ContainsFunc(addresses, private):
		return g.direct, nil // which refuses it, unless it is allowed
	case len(addresses) == 0 && !g.allows(host, cmp.Or(r.URL.Port(), "443")):
		return nil, fmt.Errorf("%w, and this host's address cannot be looked up here", ErrRefused)
	}
	return g.proxied, nil
}

// dial connects to the very addresses that it checked, so a second DNS answer changes nothing.
func (g *guard) dial(ctx context.Context, network, hostPort string) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	addresses, err := g.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	if len(addresses) == 0 || !g.allows(host, port) && slices.ContainsFunc(addresses, private) {
		return nil, ErrRefused
	}
	addresses = addresses[:min(len(addresses), maxAddresses)]
	for _, address := range addresses {
		// Each gets a share of the time, so that one which never answers does not hide the rest.
		attempt, cancel := context.WithTimeout(ctx, g.Timeout/time.Duration(len(addresses)))
		conn, err = g.Dial(attempt, network, net.JoinHostPort(address.Unmap().String(), port))
		cancel()
		if err == nil {
			break
		}
	}
	return conn, err
}

func (g *guard) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	return g.Resolve(ctx, host)
}

func (g *guard) allows(host, port string) bool { return Lists(g.Allow, host, port) }

// Lists reports whether a host is among entries such as example.com, *.example.com and 10.0.0.5:8443.
func Lists(entries []string, host, port string) bool {
	host = strings.ToLower(host)
	return slices.ContainsFunc(entries, func(entry string) bool {
		allowed := url.URL{Host: strings.ToLower(entry)}
		if allowed.Host == host {
			return true // as for an IPv6 address with no brackets, which has no port to split off
		}
		if allowed.Port() != "" && allowed.Port() != port {
			return false
		}
		if domain, wildcard := strings.CutPrefix(allowed.Hostname(), "*."); wildcard {
			return strings.HasSuffix(host, "."+domain)
		}
		return allowed.Hostname() == host
	})
}
