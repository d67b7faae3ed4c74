package openapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/budget"
	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/upstream"
)

const maxRedirects = 5

// ownHeaders frame, route or authorize a request, so no argument sets them.
var ownHeaders = []string{
	"Accept", "Accept-Encoding", "Authorization", "Connection", "Content-Length", "Content-Type",
	"Cookie", "Expect", "Host", "Keep-Alive", "Proxy-Authorization", "TE", "Trailer", "Transfer-Encoding",
	"Upgrade", "User-Agent", "X-HTTP-Method", "X-HTTP-Method-Override", "X-Method-Override",
}

// service is a base URL and the connections to it.
type service struct {
	local       *upstream.Local
	client      *httpclient.Client
	base        *url.URL
	maxResponse int
	budget      *budget.Budget
	name        string
	// cookies are the configured ones, kept apart because a request has only one Cookie header.
	cookies []string
	// configured has the names that the server's url, headers and credentials set.
	configured nameSet
}

// service returns the one service at base.
func (s *server) service(base string) (*service, error) {
	if s.services[base] == nil {
		cfg := s.config
		cfg.URL = base
		created, err := s.newService(cfg)
		if err != nil {
			return nil, err
		}
		s.services[base] = created
	}
	return s.services[base], nil
}

func (s *server) newService(cfg config.Server) (*service, error) {
	base, err := url.Parse(cfg.URL)
	if err != nil {
		return nil, errors.New("its url is not a URL")
	}
	created := &service{
		local:       s.Local,
		base:        base,
		budget:      s.options.Budget,
		name:        cfg.Name,
		maxResponse: min(cfg.HTTPTools.MaxResponse, s.options.MaxResult),
		configured:  nameSet{},
	}
	created.configured.addAll(inQuery, base.RawQuery, "&")
	if c := cfg.Credentials; c != nil {
		created.configured.add(inHeader, c.TokenHeader())
		for name := range c.IdentityHeaders {
			created.configured.add(inHeader, name)
		}
	}
	cfg.Headers = maps.Clone(cfg.Headers)
	for name, value := range cfg.Headers {
		created.configured.add(inHeader, name)
		if strings.EqualFold(name, "Cookie") {
			created.cookies = []string{value}
			created.configured.addAll(inCookie, value, ";")
			delete(cfg.Headers, name)
		}
	}
	created.client, err = upstream.NewHTTPClient(cfg, s.options)
	return created, err
}

// cookieHeader returns the Cookie header with the configured cookies and these, or nil if there are none.
func (s *service) cookieHeader(cookies []string) []wire.Header {
	cookies = slices.Concat(s.cookies, cookies)
	if len(cookies) == 0 {
		return nil
	}
	return []wire.Header{{Name: "Cookie", Value: strings.Join(cookies, "; ")}}
}

var errRefusedAfterRun = errors.New("the request ran, but the page that it led to refused the user's credentials")

// send has a request run once at most, and reads its response. authorizer may be nil.
func (s *service) send(
	ctx context.Context, request httpclient.Request, authorizer upstream.Authorizer,
) (*response, error) {
	changesNothing := request.Method == http.MethodGet || request.Method == http.MethodHead
	for redirects := 0; ; redirects++ {
		head, err := upstream.Send(ctx, s.client, authorizer, request)
		if upstream.NeedsConsent(err) && redirects > 0 && !changesNothing {
			return nil, errRefusedAfterRun // asking for consent would have the client call again
		}
		if err != nil {
			return nil, err
		}
		got := s.read(ctx, head, request.Method)
		target, ok := s.redirect(request, got)
		if !ok || redirects == maxRedirects {
			return got, nil
		}
		request.Target = target
		request.Content = nil
		if request.Method != http.MethodHead {
			request.Method = http.MethodGet
		}
		request.Headers = slices.DeleteFunc(request.Headers, func(h wire.Header) bool {
			return h.Name == "Content-Type"
		})
	}
}

// redirect returns where to look next. After a method that may change something, only
// a 303 is followed, as it alone asks for a GET in place of the same request again.
func (s *service) redirect(request httpclient.Request, got *response) (target string, ok bool) {
	switch got.status {
	case http.StatusSeeOther:
		ok = true
	case http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		ok = request.Method == http.MethodGet || request.Method == http.MethodHead
	}
	if !ok || got.location == "" {
		return "", false
	}
	current, err := url.Parse(origin(s.base) + request.Target)
	if err != nil {
		return "", false
	}
	next, err := current.Parse(got.location)
	if err != nil || !weburl.SameOrigin(next, s.base) {
		return "", false
	}
	return escapeLoose(next.RequestURI()), true
}

func (s *service) read(ctx context.Context, head *httpclient.Response, method string) *response {
	defer head.Close()
	got := &response{
		status:      head.Status,
		contentType: head.Header("Content-Type"),
		location:    head.Header("Location"),
		retryAfter:  head.Header("Retry-After"),
		links:       head.Headers("Link"),
	}
	if method == http.MethodHead || head.Length == 0 {
		return got
	}
	body, _ := head.Decoded()
	claim := budget.From(ctx)
	meter := s.budget.Meter(ctx, body, budget.Stream{Server: s.name, Call: claim, Limit: s.maxResponse})
	defer meter.Pass(claim)
	got.body, got.readErr = readAtMost(meter, s.maxResponse)
	return got
}

func readAtMost(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("it is over the limit of %s", humanize.IBytes(uint64(limit)))
	}
	return data, err
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }
