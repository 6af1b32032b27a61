"""The versions that the local cluster installs. project.clj names the same Storm."""

JDK = "25.0.2"
MAVEN = "3.10.3"
# conda-forge has no newer Maven than this one, which is used only to download the one above.
BOOTSTRAP_MAVEN = "3.9.16"
LEININGEN = "2.12.0"
REDIS = "8.8.0"
PROCPS = "4.0.6"
STORM = "2.8.3"
KAFKA = "4.4.0"
SNAPPY = "1.1.10.12"
LOG4J = "2.26.1"
