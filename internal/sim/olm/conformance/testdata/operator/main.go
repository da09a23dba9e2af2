// The operator of every scenario. It reconciles nothing: it stays up, and serves webhooks and an
// aggregated API if OLM has mounted their certificates. With the argument crash, it exits at once.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path"
	"slices"
	"syscall"
)

type object = map[string]any

func main() {
	if slices.Contains(os.Args, "crash") {
		log.Fatal("crashing, as asked")
	}
	http.HandleFunc("/validate", admit(func(size int) object {
		return object{"allowed": size <= 10, "status": object{"message": "the widget is too large"}}
	}))
	http.HandleFunc("/mutate", admit(func(size int) object {
		if size != 0 {
			return object{"allowed": true}
		}
		return object{"allowed": true, "patchType": "JSONPatch", "patch": []byte(`[{"op": "add", "path": "/size", "value": 5}]`)}
	}))
	http.HandleFunc("/convert", convert)
	http.HandleFunc("/apis/{group}/v1", func(w http.ResponseWriter, r *http.Request) {
		gadgets := object{"name": "gadgets", "singularName": "gadget", "kind": "Gadget", "namespaced": true, "verbs": []string{"list"}}
		reply(w, object{"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": r.PathValue("group") + "/v1", "resources": []object{gadgets}})
	})
	http.HandleFunc("/apis/{group}/v1/namespaces/{namespace}/gadgets", func(w http.ResponseWriter, r *http.Request) {
		gadget := object{"metadata": object{"name": "served", "namespace": r.PathValue("namespace")}}
		reply(w, object{"apiVersion": r.PathValue("group") + "/v1", "kind": "GadgetList", "items": []object{gadget}})
	})
	go serve(":9443", "/tmp/k8s-webhook-server/serving-certs/tls")
	go serve(":8443", "/apiserver.local.config/certificates/apiserver")
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	<-stop
}

// serve listens on all of the pod's addresses.
func serve(address, pair string) {
	if _, err := os.Stat(pair + ".crt"); err == nil {
		log.Fatal(http.ListenAndServeTLS(address, pair+".crt", pair+".key", nil))
	}
}

func reply(w http.ResponseWriter, body object) {
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(body); err != nil {
		log.Print(err)
	}
}

type review struct {
	APIVersion, Kind string
	Request          struct {
		UID, DesiredAPIVersion string
		Object                 struct{ Size int }
		Objects                []object
	}
}

func answer(w http.ResponseWriter, r *http.Request, decide func(review) object) {
	var in review
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	response := decide(in)
	response["uid"] = in.Request.UID
	reply(w, object{"apiVersion": in.APIVersion, "kind": in.Kind, "response": response})
}

func admit(decide func(size int) object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer(w, r, func(in review) object { return decide(in.Request.Object.Size) })
	}
}

// convert knows that a size in v2 is ten times that in v1.
func convert(w http.ResponseWriter, r *http.Request) {
	answer(w, r, func(in review) object {
		for _, o := range in.Request.Objects {
			size, _ := o["size"].(float64)
			if o["apiVersion"], o["size"] = in.Request.DesiredAPIVersion, size/10; path.Base(in.Request.DesiredAPIVersion) == "v2" {
				o["size"] = size * 10
			}
		}
		return object{"result": object{"status": "Success"}, "convertedObjects": in.Request.Objects}
	})
}
