package telemetry

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

const (
	webhookTimeout = 10 * time.Second
	webhookTries   = 4
	// webhookWorkers deliver the events of requests. All other events share one worker, and so keep their order.
	webhookWorkers = 4
	// maxWebhookReply is how much of a reply is read so that its connection can be used again.
	maxWebhookReply = 64 << 10
)

// webhook posts events to one URL by the Standard Webhooks scheme.
type webhook struct {
	config.Webhook
	// name is logged in place of the URL, which may be a secret.
	name        string
	key         []byte
	types       typeSet
	client      *http.Client
	subscribers []*subscriber
}

func newWebhooks(settings []config.Webhook) ([]*webhook, error) {
	var hooks []*webhook
	for i, s := range settings {
		w := &webhook{Webhook: s, name: fmt.Sprintf("webhooks[%d]", i), client: newWebhookClient()}
		var keyErr, typesErr error
		w.key, keyErr = signingKey(s.Secret)
		w.types, typesErr = typeSetOf(s.Events)
		if err := errors.Join(keyErr, typesErr); err != nil {
			return nil, fmt.Errorf("%s: %w", w.name, err)
		}
		hooks = append(hooks, w)
	}
	return hooks, nil
}

func newWebhookClient() *http.Client {
	return &http.Client{
		Timeout: webhookTimeout,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			MaxIdleConnsPerHost: webhookWorkers + 1,
			IdleConnTimeout:     time.Minute,
		},
		// A redirect would take the signed event and the headers somewhere that nobody configured.
		CheckRedirect: weburl.NoRedirects,
	}
}

// setWebhooks keeps the queues of the webhooks that have not changed.
// A changed or removed webhook still delivers what it has queued.
func (h *hub) setWebhooks(hooks []*webhook) {
	var retired, started []*subscriber
	old := h.webhooks
	for i, w := range hooks {
		same := slices.IndexFunc(old, func(o *webhook) bool { return reflect.DeepEqual(o.Webhook, w.Webhook) })
		if same >= 0 {
			hooks[i] = old[same]
			old = slices.Delete(old, same, same+1)
			continue
		}
		w.subscribe(h, w.types&trafficTypes, webhookWorkers)
		w.subscribe(h, w.types&^trafficTypes, 1)
		started = append(started, w.subscribers...)
	}
	for _, w := range old {
		retired = append(retired, w.subscribers...)
	}
	h.replace(retired, started)
	h.webhooks = hooks
}

func (w *webhook) subscribe(h *hub, types typeSet, workers int) {
	if types == 0 {
		return
	}
	s := h.newSubscriber(w.name, types, workers, w.deliver)
	s.ended = w.client.CloseIdleConnections
	w.subscribers = append(w.subscribers, s)
}

func (w *webhook) message(e *Event) *wire.Value {
	if w.Format == config.WebhookSlack {
		return slackMessage(e)
	}
	return wire.Object().
		Set("id", wire.String(e.ID)).
		Set("type", wire.String(e.Type)).
		Set("timestamp", wire.String(e.Time.Format(time.RFC3339Nano))).
		Set("data", wire.Raw(e.Data))
}

func (w *webhook) deliver(ctx context.Context, e *Event) error {
	body := w.message(e).Bytes()
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 500 * time.Millisecond
	pauses.Multiplier = 4
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, w.post(ctx, e.ID, body) },
		backoff.WithBackOff(pauses), backoff.WithMaxTries(webhookTries))
	return err
}

func (w *webhook) post(ctx context.Context, id string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(errors.New("its URL is not valid"))
	}
	w.setHeaders(request.Header, id, body)
	response, err := w.client.Do(request)
	if err != nil {
		return withoutAddress(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxWebhookReply) // Only the status matters.
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	err = fmt.Errorf("it answered with status %d", status)
	if status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
		return err
	}
	return backoff.Permanent(err)
}

func (w *webhook) setHeaders(header http.Header, id string, body []byte) {
	header.Set("Content-Type", "application/json")
	header.Set("User-Agent", serviceName)
	for name, value := range w.Headers {
		header.Set(name, value)
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", now)
	if len(w.key) > 0 {
		header.Set("Webhook-Signature", sign(w.key, id, now, body))
	}
}

func signingKey(secret string) ([]byte, error) {
	encoded, standard := strings.CutPrefix(secret, "whsec_")
	if !standard {
		return []byte(secret), nil
	}
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil || len(key) == 0 {
		return nil, errors.New("a secret that begins with whsec_ must go on in base64")
	}
	return key, nil
}

func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// withoutAddress replaces err, whose text holds the URL or the host, with the kind of failure that it is.
func withoutAddress(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host name was not found")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate could not be verified")
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return errors.New("it did not answer in time")
	}
	return errors.New("the connection failed")
}
