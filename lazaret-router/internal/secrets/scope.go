package secrets

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"slices"
	"sync"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/lazaret-router/internal/proxy"
	"lazaret/policy/egress"
)

// admit returns the secrets whose rules take a request. It returns an error if the request may not go out at all.
// The caller must call release once the request is over.
func (s *Swapper) admit(r *http.Request, request egress.Request) (usable []secret, release func(), err error) {
	release = func() {}
	held := sync.OnceValues(func() (body []byte, err error) {
		body, release, err = proxy.HoldQuery(r.Context(), r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		return body, err
	})
	judge := func(check egress.BodyCheck, err error) error {
		if check == nil {
			return err
		}
		body, err := held()
		if err != nil {
			return err
		}
		return proxy.CheckQuery(bytes.NewReader(body), r.Header.Values("Content-Encoding"), check)
	}

	for _, entry := range s.secrets {
		if judge(entry.rules.Admit(request)) == nil {
			usable = append(usable, entry)
		}
	}
	if !s.upstream.Limited(request.Name, request.Port) {
		return usable, release, nil
	}
	err = judge(s.upstream.RefuseUpload(request))
	if err == nil {
		return usable, release, nil
	}
	if len(usable) > 0 {
		r.Header.Del("Cookie") // a session is a credential too, but clients send back whatever a CDN has set
		err = egress.RefuseForeign(request, func(word string) bool {
			return slices.ContainsFunc(usable, func(entry secret) bool { return entry.isShownBy(word) })
		})
	} else {
		err = cmp.Or(judge(s.rules.Admit(request)), err) // a secret's own rule gives the better reason
	}
	if err != nil {
		return nil, release, proxy.Refuse(routerkeeper.Scope, err.Error())
	}
	return usable, release, nil
}
