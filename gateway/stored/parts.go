package stored

import (
	"bufio"
	"compress/gzip"
	"io"
	"os"
)

// partWriter writes a backup's parts, each as a gzip member.
type partWriter struct {
	out        io.Writer
	buffered   *bufio.Writer
	compressed *gzip.Writer
	// file is out, if a part can be taken back from that.
	file *os.File
	// leftOut counts the files and folders that the parts lack.
	leftOut int
}

func newPartWriter(out io.Writer, file *os.File) *partWriter {
	compressed, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return &partWriter{out: out, buffered: bufio.NewWriterSize(out, 64<<10), compressed: compressed, file: file}
}

func (w *partWriter) part(fill func(io.Writer) error) error {
	w.buffered.Reset(w.out)
	w.compressed.Reset(w.buffered)
	if err := fill(w.compressed); err != nil {
		return err
	}
	if err := w.compressed.Close(); err != nil {
		return err
	}
	return w.buffered.Flush()
}

// optionalPart takes back a part that fails, as on a full disk, and returns why as unsaved. The backup can go on
// then. In a stream it cannot, so that is an error.
func (w *partWriter) optionalPart(fill func(io.Writer) error) (unsaved, err error) {
	if w.file == nil {
		return nil, w.part(fill)
	}
	start, err := w.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	unsaved = w.part(fill)
	if unsaved == nil {
		unsaved = w.reserveLastPart()
	}
	if unsaved == nil {
		return nil, nil
	}
	if _, err := w.file.Seek(start, io.SeekStart); err != nil {
		return nil, err
	}
	return unsaved, w.file.Truncate(start)
}

// lastPartRoom is more than the last part takes.
const lastPartRoom = 1024

func (w *partWriter) reserveLastPart() error {
	end, err := w.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if _, err := w.file.WriteAt(make([]byte, lastPartRoom), end); err != nil {
		return err
	}
	return w.file.Sync() // NFS may say only now that it is full
}

// lastPart writes a part, and cuts off the room that was reserved for it.
func (w *partWriter) lastPart(fill func(io.Writer) error) error {
	if err := w.part(fill); err != nil || w.file == nil {
		return err
	}
	end, err := w.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return w.file.Truncate(end)
}

// partReader reads a backup's parts.
type partReader struct {
	in         *bufio.Reader
	compressed gzip.Reader
}

// next returns the next part. The one before it must have been read to its end.
func (r *partReader) next() (io.Reader, error) {
	if err := r.compressed.Reset(r.in); err != nil {
		return nil, err
	}
	r.compressed.Multistream(false)
	return &r.compressed, nil
}
