package hooks

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

// signatureHeader holds a JWT that names the hook's URL and the hash of the body.
const signatureHeader = "Gateway-Signature"

// signatureLife leaves room for clocks that differ.
const signatureLife = 5 * time.Minute

var errTooLarge = errors.New("its answer is larger than max_body and max_result")

// client is shared, so that its connections outlast a reload.
var client = &http.Client{
	Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute},
	// A redirect would take the call and the headers somewhere that nobody configured.
	CheckRedirect: weburl.NoRedirects,
}

func (h *Hook) useService(sign Signer, maxAnswer int) {
	address, _ := url.Parse(h.URL) // the config has checked it
	h.Name = "the hook at " + address.Host
	h.ask = func(ctx context.Context, question []byte) ([]byte, error) {
		sum := sha256.Sum256(question)
		claims := map[string]any{"aud": h.URL, "body_sha256": hex.EncodeToString(sum[:])}
		signature, err := sign(time.Now().Add(signatureLife), claims)
		if err != nil {
			return nil, err
		}
		response, err := h.post(ctx, question, signature)
		if failure, ok := errors.AsType[*url.Error](err); ok {
			return nil, failure.Err // without the URL, which may hold a secret
		}
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return readResponse(response, maxAnswer)
	}
}

func (h *Hook) post(ctx context.Context, body []byte, signature string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// This is not sent. It lets net/http ask again if the service has just closed an idle connection.
	request.Header["Idempotency-Key"] = nil
	request.Header.Set("Content-Type", "application/json")
	for name, value := range h.Headers {
		request.Header.Set(name, value)
	}
	request.Header.Set(signatureHeader, signature)
	return client.Do(request)
}

func readResponse(response *http.Response, maxAnswer int) ([]byte, error) {
	if response.StatusCode == http.StatusNoContent {
		return []byte("{}"), nil
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, int64(maxAnswer)+1))
	if len(answer) > maxAnswer {
		return nil, errTooLarge
	}
	return answer, err
}
