package secrets

import (
	"io"
	"net/http"
	"slices"
	"strings"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/lazaret-router/internal/proxy"
	"lazaret/policy/egress"
)

// withTokens returns the secrets to swap in a request. Each stand-in of a login becomes one, with the token that is
// stored at this moment: another sandbox may have refreshed it.
func (s *Swapper) withTokens(header http.Header, usable []secret) ([]secret, error) {
	var ready []secret
	for _, entry := range usable {
		if entry.login == "" {
			ready = append(ready, entry)
			continue
		}
		standIns := entry.standInsOf(header)
		if len(standIns) == 0 {
			continue
		}
		result, err := s.upstream.Login(routerkeeper.LoginCall{Slot: entry.login})
		if err != nil {
			return nil, proxy.Refuse(routerkeeper.Failure, err.Error())
		}
		for _, standIn := range standIns {
			ready = append(ready, secret{placeholder: standIn, value: string(result.Answer)})
		}
	}
	return ready, nil
}

// standInsOf looks only where agents put a token. A server may show other headers again, in a form that no mask knows.
func (s secret) standInsOf(header http.Header) (standIns []string) {
	for _, key := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"} {
		value := header.Get(key)
		if word := value[strings.LastIndexByte(value, ' ')+1:]; s.isShownBy(word) {
			standIns = append(standIns, word)
		}
	}
	return standIns
}

// refreshedBy returns the login whose token endpoint a request is for, or "".
func (s *Swapper) refreshedBy(request egress.Request) string {
	at := slices.IndexFunc(s.secrets, func(entry secret) bool {
		_, err := entry.refresh.Admit(request)
		return err == nil
	})
	if at < 0 {
		return ""
	}
	return s.secrets[at].login
}

// refresh leaves the request to the host. Neither it nor the vendor's answer passes through here.
func (s *Swapper) refresh(w http.ResponseWriter, r *http.Request, login string) error {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRefresh))
	if err != nil {
		return err
	}
	clip := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxRefreshHeader)], "") }
	result, err := s.upstream.Login(routerkeeper.LoginCall{Slot: login, Refresh: &routerkeeper.Refresh{
		ContentType: clip(r.Header.Get("Content-Type")), UserAgent: clip(r.UserAgent()), Body: body,
	}})
	if err != nil {
		return proxy.Refuse(routerkeeper.Failure, err.Error())
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(result.Status)
	_, _ = w.Write(result.Answer) // an agent that has gone gets the same stand-ins when it asks again
	return nil
}
