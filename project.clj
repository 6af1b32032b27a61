(defproject stormtree "0.3.0"
  :description "Decision trees that keep learning from Kafka, on Apache Storm"
  :min-lein-version "2.12.0"
  :source-paths []
  :java-source-paths ["jvm"]
  :javac-options ["--release" "25" "-proc:none"]
  :resource-paths ["_resources"]
  :target-path "_build"
  :jar-exclusions [#"__pycache__"]
  ;; `sparse run` looks for storm-core, with nothing after its version, in `lein deps :tree`.
  ;; Nothing is compiled against it, so its largest dependencies are not downloaded.
  :managed-dependencies [[org.apache.storm/storm-clojure "2.8.3" :exclusions [*/*]]
                         [org.apache.storm/storm-server "2.8.3" :exclusions [*/*]]]
  ;; Replacing :base keeps Storm out of the jar and Leiningen's REPL tools out of the build.
  :profiles {:base {:dependencies [[org.apache.storm/storm-core "2.8.3"]]}
             :provided {:dependencies [[org.apache.storm/storm-client "2.8.3"]]}})
