package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
	"github.com/mcpgateway/mcp-gateway/internal/socket"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/upstream/process"
	"github.com/mcpgateway/mcp-gateway/upstream/process/sandbox"
)

// stdio is the transport to a child process: one message a line.
type stdio struct {
	conn    *connection
	process *process.Process
	lines   chan line
	// lastStderr, and lastHint at what the sandbox has refused, may be read once the process has exited.
	lastStderr *string
	lastHint   string
	noise      probeNoise
}

// line is a message on its way to the process.
type line struct {
	text     *wire.Buffer
	exchange *exchange // nil if no answer is expected
}

func dialStdio(c *connection) error {
	t := &stdio{conn: c, lines: make(chan line)}
	options := &c.server.options
	p, err := options.Launcher.Start(c.ctx, sandbox.Request{
		Owner: c.server.processOwner(c.slot), UserSecret: options.UserSecret, ReadStderr: t.readStderr,
		GiveUpFolder: c.slot.giveUpFolder,
	})
	if NeedsConsent(err) {
		return err
	}
	if err != nil {
		return detailedError{errors.New("its command did not start"), err.Error()}
	}
	t.process = p
	c.transport = t
	go t.read()
	go t.write()
	return nil
}

// processOwner returns whom a slot's process is for.
func (s *Server) processOwner(held *slot) sandbox.Owner {
	s.slots.mu.Lock()
	owner := held.key.owner
	s.slots.mu.Unlock()
	switch {
	case s.options.UserSecret != nil && owner.Level != config.IsolateSession:
		return s.options.User
	case s.config.Isolation == config.IsolateShared && !s.config.Credentials.Personal():
		return sandbox.Owner{Level: config.IsolateShared}
	}
	return sandbox.Owner{Level: owner.Level, ID: owner.ID, Caller: held.caller, Identity: held.first.last.Identity}
}

func (t *stdio) readStderr(pid int, stderr io.Reader) {
	s := t.conn.server
	log := s.log.With("pid", pid)
	reader := bufio.NewReader(stderr)
	for {
		text, err := wire.ReadLine(reader, maxLogLine)
		if err != nil {
			return
		}
		line := logLine(text.B)
		if text.TooLarge {
			line = logEnds(text.B)
		}
		text.Release()
		t.lastStderr = &line
		t.lastHint = cmp.Or(s.options.Launcher.Observe(line), t.lastHint)
		if t.noise.includes(line) {
			log.Debug("stderr", "line", line)
			continue
		}
		if s.options.OnStderr != nil {
			s.options.OnStderr(line)
		}
		log.Log(context.Background(), s.config.StderrLevel, "stderr", "line", line)
	}
}

func (t *stdio) read() {
	meter := t.conn.meter(t.conn.ctx, t.process.Stdout, nil)
	defer meter.Pass(nil)
	reader := bufio.NewReaderSize(meter, 64<<10)
	for {
		text, err := wire.ReadLine(reader, t.conn.server.options.MaxResult)
		if err != nil {
			break
		}
		widenFor(text.B, t.process.Stdout)
		t.conn.silentTimeouts.Store(0)
		if isShortFailure(text.B) {
			t.conn.server.options.Launcher.Observe(string(text.B))
		}
		t.conn.receive(text, nil, meter)
	}
	t.conn.end(t.cause())
}

// isShortFailure picks, at almost no cost, the answers that may tell of something that the sandbox has refused.
func isShortFailure(message []byte) bool {
	return len(message) <= maxLogLine &&
		(bytes.Contains(message, []byte(`"isError":true`)) || bytes.Contains(message, []byte(`"error":`)))
}

// widenFor widens only a pipe that is seen to carry large messages.
func widenFor(message []byte, pipe *os.File) {
	if len(message) > 256<<10 {
		socket.WidenPipe(pipe)
	}
}

// cause says why a pipe broke. The exit that explains it usually follows at once.
func (t *stdio) cause() error {
	select {
	case <-t.process.Exited():
		var details []string
		if t.lastStderr != nil {
			details = append(details, *t.lastStderr)
		}
		if hint := t.conn.server.options.Launcher.Explain(t.lastHint); hint != "" {
			details = append(details, hint)
		}
		if details == nil {
			return processError{t.process.Wait()}
		}
		return detailedError{processError{t.process.Wait()}, strings.Join(details, "; ")}
	case <-time.After(process.ExitGrace):
		return errors.New("it closed its standard input or output")
	}
}

// write has a goroutine of its own so that a call can give up on a process that
// does not read, and never leaves half a line.
func (t *stdio) write() {
	for {
		select {
		case l := <-t.lines:
			widenFor(l.text.B, t.process.Stdin)
			_, err := t.process.Stdin.Write(l.text.B)
			l.text.Release()
			if err != nil {
				if l.exchange != nil {
					l.exchange.unsent.Store(true)
				}
				t.conn.end(t.cause())
			}
		case <-t.conn.ctx.Done():
			return
		}
	}
}

func (t *stdio) send(ctx context.Context, m *wire.Message, x *exchange) error {
	select {
	case t.lines <- line{wire.FrameLine.Encode(&m.Value), x}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", httpclient.ErrNotSent, context.Cause(ctx))
	case <-t.conn.ctx.Done():
		return staleError{context.Cause(t.conn.ctx)}
	}
}

func (t *stdio) close() { t.process.Stop() }
