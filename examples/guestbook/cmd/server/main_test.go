package main

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyThePasswordClearsTheBook(t *testing.T) {
	routes := book{title: "Visitors", file: filepath.Join(t.TempDir(), "entries"), password: "secret"}.routes()
	send := func(method, body, password string) string {
		request, answer := httptest.NewRequestWithContext(t.Context(), method, "/", strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("X-Password", password)
		routes.ServeHTTP(answer, request)
		return answer.Body.String()
	}
	send(http.MethodPost, "hello", "")
	send(http.MethodDelete, "", "guess")
	if got := send(http.MethodGet, "", ""); got != "Visitors\nhello\n" {
		t.Errorf("the book is %q", got)
	}
	send(http.MethodDelete, "", "secret")
	if got := send(http.MethodGet, "", ""); got != "Visitors\n" {
		t.Errorf("the cleared book is %q", got)
	}
}
