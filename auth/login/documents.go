package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mcpgateway/mcp-gateway/internal/fairqueue"
	"github.com/mcpgateway/mcp-gateway/internal/safefetch"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

const (
	maxDocuments    = 1024
	documentTimeout = 5 * time.Second
	// Anyone can have a document fetched, so the fetches of each queue are bounded.
	fetchesPerSecond = 10
	defaultCacheLife = 5 * time.Minute
	maxCacheLife     = time.Hour
)

// documents fetches the metadata of clients whose id is its URL (draft-ietf-oauth-client-id-metadata-document).
type documents struct {
	client *http.Client
	// firsts is for ids that have had no valid document, so that made-up ones never hold up a renewal.
	firsts, renewals *fairqueue.Queue[struct{}]
	cache            *lru.Cache[string, document]
}

type document struct {
	client
	ID      string   `json:"client_id"`
	Method  string   `json:"token_endpoint_auth_method"`
	Methods []string `json:"token_endpoint_auth_methods_supported"`

	until time.Time
}

func newDocuments(o safefetch.Options) *documents {
	o.MaxBody = maxRequest
	o.Timeout = documentTimeout
	fetcher := safefetch.New(o)
	// The consent page vouches for the host in the id, so that host must be the one that answers.
	fetcher.CheckRedirect = weburl.NoRedirects
	cache, _ := lru.New[string, document](maxDocuments) // fails only for a size below one
	return &documents{
		client: fetcher, cache: cache,
		firsts: fairqueue.New[struct{}](fetchesPerSecond), renewals: fairqueue.New[struct{}](fetchesPerSecond),
	}
}

func parseDocumentURL(id string) *url.URL {
	u := parseURL(id)
	dots := func(segment string) bool { return segment == "." || segment == ".." }
	if u == nil || u.Scheme != "https" || len(u.Path) < 2 || slices.ContainsFunc(strings.Split(u.Path, "/"), dots) {
		return nil
	}
	return u
}

var errDocument = refuse("invalid_client", "The application's metadata document could not be fetched, or is not "+
	"valid. The gateway's log says why. Its operator can list the application under auth.login.clients.")

func (s *Server) findDocument(r *http.Request, id, host string) (client, error) {
	ds := s.documents
	d, wasValid := ds.cache.Get(id)
	if wasValid && time.Now().Before(d.until) {
		return d.client, nil
	}
	queue := ds.firsts
	if wasValid {
		queue = ds.renewals
	}
	from := fairqueue.Source{Address: s.clientAddr(r), Connection: r.RemoteAddr}
	_, outcome := queue.Wait(r.Context(), fairqueue.Request[struct{}]{Source: from, Subject: host, ID: id})
	switch outcome {
	case fairqueue.TurnedAway:
		return client{}, errBusy
	case fairqueue.Dismissed:
		return ds.justFetched(id)
	}
	time.AfterFunc(time.Second, queue.Release)

	d, err := ds.fetch(r.Context(), id)
	if err != nil {
		// The cause would tell a stranger which names exist inside the network.
		s.log.Info("a client's metadata document was refused", "client", id, "error", err)
		return client{}, errDocument
	}
	d.Name = plainName(d.Name)
	d.publisher = host
	ds.cache.Add(id, d)
	queue.Dismiss(id)
	return d.client, nil
}

// justFetched returns a document that has arrived while its request waited, and so is fresh whatever its life.
func (ds *documents) justFetched(id string) (client, error) {
	d, ok := ds.cache.Get(id)
	if !ok {
		return client{}, errBusy
	}
	return d.client, nil
}

func (ds *documents) fetch(ctx context.Context, id string) (d document, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil {
		return d, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := ds.client.Do(request)
	if err != nil {
		return d, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return d, err
	case response.StatusCode != http.StatusOK:
		return d, fmt.Errorf("HTTP status %d", response.StatusCode)
	case json.Unmarshal(text, &d) != nil || d.Name == "" || len(d.Redirects) == 0:
		return d, errors.New("it is not JSON with client_name and redirect_uris")
	case d.ID != id:
		return d, errors.New("its client_id is not its URL")
	case d.Method != "" && d.Method != "none" && !slices.Contains(d.Methods, "none"):
		return d, errors.New(`its token_endpoint_auth_method is not "none", the only one that the gateway has`)
	}
	d.until = time.Now().Add(cacheLife(response.Header.Get("Cache-Control")))
	return d, nil
}

func cacheLife(cacheControl string) time.Duration {
	life := defaultCacheLife
	for directive := range strings.SplitSeq(strings.ToLower(cacheControl), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(directive), "=")
		switch name {
		case "no-store", "no-cache":
			return 0
		case "max-age":
			seconds, _ := strconv.ParseInt(value, 10, 32)
			life = min(time.Duration(seconds)*time.Second, maxCacheLife)
		}
	}
	return life
}
