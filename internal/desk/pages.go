package desk

import "net/http"

func (d *Desk) pages(*http.ServeMux) {}
