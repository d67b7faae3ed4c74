package egress

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/text/transform"

	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

// Secret is a user's key or token, which the process knows only by a stand-in.
type Secret struct {
	StandIn string
	// Hosts are the only ones that get it.
	Hosts []string
	Get   func(context.Context) (string, error)
	// Authority is trusted by the process, and Roots by the proxy.
	Authority *Authority
	Roots     *x509.CertPool
}

// secretKind matches the start that says what kind a secret is, such as ghp_ or sk-.
var secretKind = regexp.MustCompile(`^[a-z]{2,6}[_-]`)

// NewStandIn returns a random value that begins as a secret does, since some servers check that.
func NewStandIn(secret string) string {
	return secretKind.FindString(secret) + "standin" + strings.ToLower(rand.Text()+rand.Text()[:7])
}

// goesTo reports whether a target gets the secret. That never crosses a network in the clear.
func (s *Secret) goesTo(target *url.URL) bool {
	if s == nil || !lists(s.Hosts, httpclient.Address(target)) {
		return false
	}
	return target.Scheme == "https" || weburl.IsLoopback(target.Hostname())
}

// substituting puts the secret in a request's headers, and takes it out of a response that echoes it.
type substituting struct {
	next   http.RoundTripper
	secret *Secret
}

func (s substituting) RoundTrip(r *http.Request) (*http.Response, error) {
	value, err := s.secret.Get(r.Context())
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	// Each pair is what the host gets, and what the process has in its place.
	pairs := [][2]string{{value, s.secret.StandIn}}
	for _, values := range r.Header {
		for i, header := range values {
			values[i] = strings.ReplaceAll(header, s.secret.StandIn, value)
			if encoded, ok := strings.CutPrefix(header, "Basic "); ok {
				actual := replaceInBase64(encoded, s.secret.StandIn, value)
				values[i] = strings.Replace(values[i], encoded, actual, 1)
				pairs = append(pairs, [2]string{actual, encoded})
			}
		}
	}
	// The transport then asks for gzip itself, and decodes it. An echo could not be seen in any other encoding.
	r.Header.Del("Accept-Encoding")
	response, err := s.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		response.Body.Close()
		return nil, errors.New("the response has an encoding that was not asked for")
	}
	for _, pair := range pairs {
		hide(response, pair[0], pair[1])
	}
	return response, nil
}

func replaceInBase64(encoded, old, replacement string) string {
	text, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return encoded
	}
	return base64.StdEncoding.EncodeToString(bytes.ReplaceAll(text, []byte(old), []byte(replacement)))
}

// minHiddenLength keeps a very short key from changing ordinary text.
const minHiddenLength = 8

func hide(response *http.Response, secret, standIn string) {
	if len(secret) < minHiddenLength || secret == standIn {
		return
	}
	for _, values := range response.Header {
		for i, header := range values {
			values[i] = strings.ReplaceAll(header, secret, standIn)
		}
	}
	if response.StatusCode == http.StatusSwitchingProtocols || response.ContentLength == 0 || response.Body == http.NoBody {
		return
	}
	response.ContentLength = -1
	response.Header.Del("Content-Length")
	response.Body = struct {
		io.Reader
		io.Closer
	}{transform.NewReader(response.Body, replacer{old: []byte(secret), replacement: []byte(standIn)}), response.Body}
}

// replacer changes a stream. It holds back only what may be the start of old, so events are not delayed.
type replacer struct {
	transform.NopResetter
	old, replacement []byte
}

func (r replacer) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for {
		rest := src[read:]
		plain := bytes.Index(rest, r.old)
		found := plain >= 0
		if !found {
			plain = len(rest)
			if !atEOF {
				plain -= r.startAtEnd(rest)
			}
		}
		n := copy(dst[written:], rest[:plain])
		written, read = written+n, read+n
		switch {
		case n < plain || found && len(dst)-written < len(r.replacement):
			return written, read, transform.ErrShortDst
		case !found && read < len(src):
			return written, read, transform.ErrShortSrc
		case !found:
			return written, read, nil
		}
		written += copy(dst[written:], r.replacement)
		read += len(r.old)
	}
}

// startAtEnd returns the length of the longest start of old that text ends with.
func (r replacer) startAtEnd(text []byte) int {
	for n := min(len(text), len(r.old)-1); n > 0; n-- {
		if bytes.HasSuffix(text, r.old[:n]) {
			return n
		}
	}
	return 0
}
