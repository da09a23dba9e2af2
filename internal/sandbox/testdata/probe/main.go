// Command probe tells a test what a container can see and do.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
)

func main() {
	if len(os.Args) == 3 && os.Args[1] == "exit" {
		code, _ := strconv.Atoi(os.Args[2])
		fmt.Println("exiting with", code)
		os.Exit(code)
	}
	answer := func(path string, f func(arg string) (any, error)) {
		http.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			value, err := f(r.FormValue("arg"))
			if err != nil {
				value = err
			}
			fmt.Fprint(w, value)
		})
	}
	answer("/id", func(string) (any, error) { return fmt.Sprintf("uid %d, pid %d", os.Getuid(), os.Getpid()), nil })
	answer("/env", func(name string) (any, error) { return os.Getenv(name), nil })
	answer("/write", func(path string) (any, error) { return "written", os.WriteFile(path, nil, 0o600) })
	answer("/read", func(path string) (any, error) {
		data, err := os.ReadFile(path)
		return string(data), err
	})
	answer("/dial", func(address string) (any, error) {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return nil, err
		}
		return "connected", conn.Close()
	})
	answer("/get", func(url string) (any, error) {
		response, err := http.Get(url)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		data, err := io.ReadAll(response.Body)
		return string(data), err
	})
	fmt.Println("listening")
	log.Fatal(http.ListenAndServe(":80", nil))
}
