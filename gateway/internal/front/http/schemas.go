package http

import (
	"net/http"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/rest"
)

func (s *Server) routeSchemas(mux *http.ServeMux) {
	api := rest.Handler(rest.Server{
		Open:      func(r *http.Request) registry.Access { return s.Schemas(rightsOf(r)) },
		ClusterID: func() string { return s.Engine.Versions().ClusterID },
	})
	api = s.withLogin(withWholeBody(s.bodyMemory, inTurn(s.registryWorkers, api)))
	for _, root := range rest.Roots {
		mux.Handle(root, api)
		mux.Handle(root+"/", api)
	}
}
