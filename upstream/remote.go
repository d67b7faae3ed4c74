package upstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/net/http/httpproxy"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/budget"
	"github.com/mcpgateway/mcp-gateway/internal/certs"
	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// remote is a server's URL and the connections to it, which all its sessions share.
type remote struct {
	client     *httpclient.Client
	authorizer Authorizer
	url        *url.URL
	target     atomic.Pointer[string] // the URL's path and query, or where they redirect to
	// anonymous reports that the config gives the server no Authorization header, and no credentials.
	anonymous bool
	// hadSession reports that a server which seemed to have no sessions has given one, or a cookie.
	hadSession atomic.Bool
}

func isAnonymous(cfg config.Server, u *url.URL) bool {
	for name := range cfg.Headers {
		if strings.EqualFold(name, "Authorization") {
			return false
		}
	}
	return cfg.Credentials == nil && u.User == nil
}

// refusal returns the error for a response whose status is not the one that was wanted.
func (r *remote) refusal(response *httpclient.Response) error {
	refusal := statusError{status: response.Status}
	if response.Status == http.StatusUnauthorized && r.anonymous {
		challenges := strings.Join(response.Headers("WWW-Authenticate"), ", ")
		refusal.wantsOAuth = strings.Contains(strings.ToLower(challenges), "resource_metadata")
	}
	if response.Status/100 == 3 {
		return detailedError{refusal, "it redirects to " + r.describe(response.Header("Location"))}
	}
	return cmp.Or(readOverload(response, refusal), error(refusal))
}

func newRemote(cfg config.Server, options Options) (*remote, error) {
	u, err := url.Parse(cfg.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("its url is not an http or https URL")
	}
	settings := httpclient.Options{
		URL:     u,
		Headers: map[string]string{"User-Agent": options.Name + "/" + options.Version},
		TLS:     &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(0)},
	}
	for name, value := range cfg.Headers {
		settings.Headers[http.CanonicalHeaderKey(name)] = value
	}
	settings.TLS.RootCAs, err = certs.SystemRootsWith(cfg.CAFile)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	certificate, err := ClientCertOf(cfg, options)
	if err != nil {
		return nil, err
	}
	if certificate != nil {
		settings.TLS.GetClientCertificate = certificate.Get
		settings.TLS.ClientSessionCache = nil // a resumed session would go on under the certificate that it began with
	}
	settings.Proxy, err = proxyFor(u, cfg.Proxy)
	if err != nil {
		return nil, errors.New("its proxy is not a URL") // the error would quote the password
	}
	r := &remote{url: u, authorizer: options.Authorizer, anonymous: isAnonymous(cfg, u)}
	r.target.Store(new(requestTarget(u)))
	r.client, err = httpclient.New(settings)
	return r, err
}

// HTTPTransport returns a transport with a server's authorities and proxy, for requests beside those of MCP.
func HTTPTransport(cfg config.Server) (*http.Transport, error) {
	roots, err := certs.SystemRootsWith(cfg.CAFile)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	return &http.Transport{
		Proxy:           func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL, cfg.Proxy) },
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots},
	}, nil
}

func proxyFor(u *url.URL, setting string) (*url.URL, error) {
	switch setting {
	case config.NoProxy:
		return nil, nil
	case "":
		return httpproxy.FromEnvironment().ProxyFunc()(u)
	}
	return url.Parse(setting)
}

func requestTarget(u *url.URL) string { return strings.ReplaceAll(u.RequestURI(), " ", "%20") }

// resolve returns the target of a reference within the server's origin. Our
// credentials for it must go nowhere else.
func (r *remote) resolve(reference string) (target string, ok bool) {
	base, err := r.url.Parse(*r.target.Load())
	if err != nil {
		return "", false
	}
	u, err := base.Parse(reference)
	if err != nil || !weburl.SameOrigin(u, r.url) {
		return "", false
	}
	return requestTarget(u), true
}

// send sends one request, with the cookies of its session.
func (r *remote) send(ctx context.Context, request httpclient.Request, jar *cookies) (*httpclient.Response, error) {
	request.Headers = jar.addTo(request.Headers)
	response, err := Send(ctx, r.client, r.authorizer, request)
	if err == nil {
		jar.keep(response)
	}
	return response, err
}

// describe returns where a reference leads, without the query or the password that may be a secret.
func (r *remote) describe(reference string) string {
	u, err := r.url.Parse(reference)
	if err != nil || reference == "" {
		return "no valid URL"
	}
	return fmt.Sprintf("%.300s", (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String())
}

// do sends a request to the server's URL. A 307 or 308 says that the request did
// not run, and many servers give one for a missing final slash.
func (r *remote) do(ctx context.Context, request httpclient.Request, jar *cookies) (*httpclient.Response, error) {
	request.Target = *r.target.Load()
	for redirects := 0; ; redirects++ {
		response, err := r.send(ctx, request, jar)
		if err != nil {
			return nil, err
		}
		if response.Status != http.StatusTemporaryRedirect && response.Status != http.StatusPermanentRedirect {
			if redirects > 0 && request.Method != http.MethodDelete {
				r.target.Store(new(request.Target))
			}
			return response, nil
		}
		target, ok := r.resolve(response.Header("Location"))
		if !ok || redirects == 3 {
			return response, nil
		}
		response.Finish()
		request.Target = target
	}
}

var streamReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 32<<10) }}

// readEvents hands each event of a response, read through its meter, to handle,
// until that returns false or the stream ends.
func readEvents(
	response *httpclient.Response, meter *budget.Meter, events *wire.EventReader,
	limit int, handle func(wire.Event) bool,
) error {
	reader := streamReaders.Get().(*bufio.Reader)
	reader.Reset(meter)
	defer func() {
		meter.Pass(nil)
		reader.Reset(nil)
		streamReaders.Put(reader)
	}()
	events.Reset(reader, limit)
	// Comments and keep-alives must not use up the budget over a stream's life.
	events.Idle = func() { meter.Pass(nil) }
	for {
		events.Idle()
		event, err := events.Next()
		if err != nil {
			response.Close()
			return err
		}
		if !handle(event) {
			response.Finish()
			return nil
		}
	}
}

// NewHTTPClient returns a client for the origin of cfg.URL, with the server's headers, TLS settings and proxy.
func NewHTTPClient(cfg config.Server, options Options) (*httpclient.Client, error) {
	r, err := newRemote(cfg, options)
	if err != nil {
		return nil, err
	}
	return r.client, nil
}
