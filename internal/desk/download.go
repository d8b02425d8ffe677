package desk

import (
	"io"
	"log/slog"
	"mime"
	"net/http"
)

// A download is a reply that is streamed as a file instead of being sent as JSON.
type download struct {
	name        string
	contentType string
	write       func(io.Writer) error
}

func (f download) send(r *Request) {
	r.allowLongWork()
	header := r.response.Header()
	header.Set("Content-Type", f.contentType)
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": f.name}))
	header.Set("Cache-Control", "no-store")
	if err := f.write(r.response); err != nil {
		slog.Error("send a download", "file", f.name, "error", err)
		// The status may have been sent already. Breaking the connection keeps the client from taking a part for the whole file.
		panic(http.ErrAbortHandler)
	}
}
