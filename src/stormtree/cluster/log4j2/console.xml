<?xml version="1.0" encoding="UTF-8"?>
<!-- For `sparse run`: what the spouts and bolts log, and only Storm's errors. -->
<Configuration shutdownHook="disable">
  <Appenders>
    <Console name="console">
      <PatternLayout pattern="%d{HH:mm:ss} %p %m%n"/>
    </Console>
  </Appenders>
  <Loggers>
    <Logger name="org.apache.storm.task.ShellBolt" level="info"/>
    <Logger name="org.apache.storm.spout.ShellSpout" level="info"/>
    <Root level="error">
      <AppenderRef ref="console"/>
    </Root>
  </Loggers>
</Configuration>
