# Stand-ins for the official images, built by scripts/stand-in-images.sh.
# Each has the paths, user and settings of its original that docker-compose.yml relies on.

FROM echolog-stand-in/debian AS tools
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends busybox-static

FROM tools AS busybox-root
RUN mkdir -p /root/image/bin /root/image/etc \
 && install -d -m 1777 /root/image/tmp \
 && cp /bin/busybox /root/image/bin/ \
 && chroot /root/image /bin/busybox --install -s /bin

FROM scratch AS busybox
COPY --from=busybox-root /root/image /
CMD ["sh"]

FROM tools AS prometheus-package
RUN cd /tmp && apt-get download -qq prometheus && dpkg-deb --extract prometheus_*.deb /package

FROM tools AS prometheus
COPY --from=prometheus-package /package/usr/bin/prometheus /bin/prometheus
COPY --from=prometheus-package /package/usr/share/prometheus /usr/share/prometheus
RUN ln -s /bin/busybox /usr/local/bin/wget && install -d -o nobody /prometheus
USER nobody
WORKDIR /prometheus
VOLUME /prometheus
EXPOSE 9090
ENTRYPOINT ["/bin/prometheus"]
CMD ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]

FROM tools AS zookeeper
RUN apt-get install -y -qq --no-install-recommends default-jre-headless libzookeeper-java \
 && apt-get clean \
 && ln -s /bin/busybox /usr/local/bin/nc \
 && useradd --uid 1000 zookeeper \
 && install -d -o zookeeper /conf /data /datalog /logs
COPY zookeeper.sh /zookeeper.sh
USER zookeeper
VOLUME /data /datalog /logs
EXPOSE 2181
CMD ["/zookeeper.sh"]
