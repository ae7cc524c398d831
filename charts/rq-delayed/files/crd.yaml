# Generated: python -m rq_delayed_operator.spec.crd > charts/rq-delayed/files/crd.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: delayedqueues.rq-delayed.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: rq-delayed.io
  scope: Namespaced
  names:
    kind: DelayedQueue
    plural: delayedqueues
    shortNames:
    - dq
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Healthy
      type: string
      jsonPath: .status.conditions[?(@.type=="Healthy")].status
    - name: Scheduled
      type: integer
      jsonPath: .status.scheduled
    - name: Waiting
      type: integer
      jsonPath: .status.waiting
    - name: Running
      type: integer
      jsonPath: .status.running
    - name: Pods
      type: integer
      jsonPath: .status.pods
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Oldest
      type: date
      jsonPath: .status.oldestWaitingSince
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: A timer and autoscaled workers for delayed and ordinary RQ jobs.
        required:
        - spec
        properties:
          spec:
            description: The jobs' image, their Redis, and the workers that run them.
            properties:
              image:
                description: An image that has your jobs' code and rq-delayed installed. Workers and timers run
                  `rq-delayed` in it, in place of its entrypoint.
                maxLength: 512
                pattern: ^\S+$
                type: string
              command:
                description: A wrapper through which workers and timers are started, such as `[doppler, run, --]`.
                  The operator appends `rq-delayed` and its arguments, and neither a shell nor Kubernetes expands
                  your words. The wrapper must pass the environment on, and must `exec` its arguments or else forward
                  SIGTERM and wait for its child. `kubectl exec` does not go through it. With a wrapper, the timer,
                  whose root filesystem is read-only, gets an `emptyDir` at `/tmp`.
                items:
                  maxLength: 4096
                  pattern: ^[^\x00]*$
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: command must start with a program, such as [doppler, run, --]
                  rule: self.size() == 0 || self[0] != ''
                - message: 'leave rq-delayed out of command: the operator adds it, with its arguments'
                  rule: '!(''rq-delayed'' in self) || ''-c'' in self || (self[self.size() - 1] != ''rq-delayed''
                    && !(''worker'' in self))'
                - message: 'add a word after the script, such as sh: the shell takes the first one as $0, not as
                    part of $@'
                  rule: self.size() == 0 || !self[self.size() - 1].contains('$@') || self[self.size() - 1].contains('$0')
              imagePullSecrets:
                description: The Secrets with which images are pulled, as in a pod.
                items:
                  properties:
                    name:
                      description: The name of a Secret in the resource's namespace.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              env:
                description: Environment variables for workers and timers, as in a pod. The console gets only those
                  that it reads.
                items:
                  properties:
                    name:
                      description: The variable's name. Names that the operator sets, such as `RQ_REDIS_URL`, are
                        refused.
                      maxLength: 256
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: 'the operator sets this variable: use the matching field of the spec'
                        rule: '!(self in [''RQ_REDIS_URL'', ''RQ_KEY_PREFIX'', ''RQ_DELAYED_REDIS_PASSWORD'', ''RQ_DELAYED_REDIS_CA_FILE'',
                          ''RQ_DELAYED_SENTINELS'', ''RQ_DELAYED_SENTINEL_MASTER'', ''RQ_DELAYED_SENTINEL_PASSWORD'',
                          ''RQ_DELAYED_SERIALIZER'', ''RQ_DELAYED_PORT'', ''RQ_DELAYED_RESOURCE'', ''RQ_DELAYED_PROCESSES'',
                          ''RQ_DELAYED_CONCURRENCY'', ''RQ_DELAYED_GRACE_PERIOD'', ''RQ_DELAYED_ON_INTERRUPT'',
                          ''RQ_DELAYED_POOL'', ''RQ_DELAYED_POD'', ''RQ_DELAYED_RETIRE_FILE'', ''RQ_DELAYED_VERSION'',
                          ''RQ_DELAYED_WAIT_FOR_CODE'', ''RQ_DELAYED_TRIAL_FAILURES'', ''RQ_DELAYED_VERDICT_FILE'',
                          ''RQ_DELAYED_SCHEDULES_JSON'', ''RQ_DELAYED_SCHEDULES_GENERATION'', ''RQ_DELAYED_QUEUES_JSON'',
                          ''RQ_DELAYED_QUEUES_GENERATION'', ''RQ_DELAYED_CONSOLE_HOST'', ''RQ_DELAYED_CONSOLE_TOKEN''])'
                    value:
                      type: string
                      description: The variable's value. As in a pod, `$(NAME)` stands for an earlier variable,
                        such as `$(RQ_REDIS_URL)`.
                    valueFrom:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Where the value comes from, such as a `secretKeyRef`, as in a pod.
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              envFrom:
                description: ConfigMaps and Secrets whose keys become variables of workers and timers, as in a pod.
                  The console gets only the keys that it reads.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 32
                type: array
              serializer:
                description: 'How jobs are serialized: `pickle`, `json`, or the dotted path of your own serializer.
                  Producers must use the same one.'
                maxLength: 256
                pattern: ^(pickle|json|[^\s.]+(\.[^\s.]+)+)$
                type: string
                default: pickle
              podTemplate:
                description: Changes to the pods of every pool, whose container is named `worker`. The timer, Redis
                  and the console each have a `podTemplate` of their own, and don't get this one.
                properties:
                  metadata:
                    description: Labels and annotations for the pods.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: Any part of a pod's spec, which is merged over the pod that the operator makes.
                      Maps merge by key, lists by `name`, and `volumeMounts` by `mountPath`. Other lists are replaced,
                      and so is the handler of a probe or a hook. `null` removes one of the operator's settings,
                      but a patch can't carry it, so use `kubectl create` or `kubectl replace` for that.
                    properties:
                      terminationGracePeriodSeconds:
                        description: Refused here. Set it on the pool, so that its workers know it.
                        type: integer
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: set terminationGracePeriodSeconds on the pool, so that its workers know it
                      rule: '!has(self.terminationGracePeriodSeconds)'
                type: object
              redis:
                properties:
                  managed:
                    properties:
                      storage:
                        maxLength: 16
                        pattern: ^[0-9]+(\.[0-9]+)?[MGT]i?$
                        type: string
                        description: The size of the volume, such as `2Gi`. The default is twice Redis's memory,
                          and at least `1Gi`. Raise it to grow the volume, if its storage class allows that.
                      storageClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                        description: The volume's storage class, which can't be changed later. Without it, the cluster's
                          default is used.
                      resources:
                        properties:
                          requests:
                            additionalProperties:
                              minimum: 0
                              x-kubernetes-preserve-unknown-fields: true
                            allOf:
                            - properties:
                                cpu:
                                  pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                    *$
                                memory:
                                  pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                    *$
                                ephemeral-storage:
                                  pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                    *$
                            type: object
                            description: 'The amounts that the container is guaranteed, such as `{cpu: 100m, memory:
                              256Mi}`. An amount that can''t work is refused, such as `512MB`, or `512m` of memory,
                              which means half a byte.'
                          limits:
                            additionalProperties:
                              minimum: 0
                              x-kubernetes-preserve-unknown-fields: true
                            allOf:
                            - properties:
                                cpu:
                                  pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                    *$
                                memory:
                                  pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                    *$
                                ephemeral-storage:
                                  pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                    *$
                            type: object
                            description: The most that the container may use, in the same form.
                        type: object
                        description: Redis's CPU and memory. The default is 50m of CPU, and 512Mi as both request
                          and limit. Redis's `maxmemory`, at which it refuses new jobs, is half of the memory request.
                      fsync:
                        enum:
                        - Always
                        - EverySecond
                        type: string
                        description: When Redis syncs its append-only file to disk. The default, `Always`, syncs
                          each write. `EverySecond` is faster, but a power cut then loses up to a second of accepted
                          jobs.
                      podTemplate:
                        description: Changes to Redis's pod, whose container is named `redis`. An edit restarts
                          Redis.
                        properties:
                          metadata:
                            description: Labels and annotations for the pods.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          spec:
                            description: Any part of a pod's spec, which is merged over the pod that the operator
                              makes. Maps merge by key, lists by `name`, and `volumeMounts` by `mountPath`. Other
                              lists are replaced, and so is the handler of a probe or a hook. `null` removes one
                              of the operator's settings, but a patch can't carry it, so use `kubectl create` or
                              `kubectl replace` for that.
                            properties:
                              terminationGracePeriodSeconds:
                                description: Refused here. Set it on the pool, so that its workers know it.
                                type: integer
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: set terminationGracePeriodSeconds on the pool, so that its workers know it
                              rule: '!has(self.terminationGracePeriodSeconds)'
                        type: object
                    type: object
                    description: Settings for the Redis that the operator runs if you name none of your own. It
                      is one pod with a password, a volume and an append-only file, and it evicts no keys. It has
                      no replica, so while it restarts, jobs wait and producers get connection errors. Producers
                      find its URL under the key `url` of the Secret `<name>-dq-redis`.
                  url:
                    maxLength: 1024
                    type: string
                    description: The `redis://` or `rediss://` URL of your own Redis. A URL with a password is refused,
                      because it would show in every pod's spec.
                  urlSecretRef:
                    properties:
                      name:
                        description: The name of a Secret in the resource's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: The key in that Secret that holds the value.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: The Secret that holds the URL of your own Redis. This URL may include a password.
                  sentinel:
                    properties:
                      addresses:
                        description: The addresses of the sentinels, each as `host:port`.
                        items:
                          maxLength: 260
                          pattern: ^[^\s/@]+:[0-9]{1,5}$
                          type: string
                        maxItems: 16
                        minItems: 1
                        type: array
                      masterName:
                        description: The name under which the sentinels know the master.
                        maxLength: 128
                        minLength: 1
                        type: string
                      passwordSecretRef:
                        properties:
                          name:
                            description: The name of a Secret in the resource's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: The key in that Secret that holds the value.
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                        required:
                        - name
                        - key
                        type: object
                        description: The Secret with the sentinels' own password. The master's password goes in
                          `redis.passwordSecretRef`.
                      username:
                        maxLength: 128
                        minLength: 1
                        type: string
                        description: The ACL user to log in as on the master.
                      database:
                        description: The database number on the master.
                        minimum: 0
                        type: integer
                        default: 0
                      tls:
                        description: Whether to use TLS for the sentinels and the master. Setting `redis.caSecretRef`
                          turns it on too.
                        type: boolean
                        default: false
                    required:
                    - addresses
                    - masterName
                    type: object
                    description: The Sentinels through which to find your own Redis.
                  passwordSecretRef:
                    properties:
                      name:
                        description: The name of a Secret in the resource's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: The key in that Secret that holds the value.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: The Secret with the password of your own Redis, which is used if the URL has none.
                      The operator reads no Secret, so restart the timer and the pools after you change the password.
                  caSecretRef:
                    properties:
                      name:
                        description: The name of a Secret in the resource's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: The key in that Secret that holds the value.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: The Secret with the PEM certificate of the private CA that signed your Redis's
                      certificate.
                  keyPrefix:
                    description: The prefix of RQ's keys. Redis Cluster needs one with a hash tag, such as `"{rq}"`.
                      It can't be changed later, because the jobs under the old prefix would be left behind.
                    maxLength: 128
                    pattern: ^[-A-Za-z0-9_.:/{}]+$
                    type: string
                    default: rq
                type: object
                x-kubernetes-validations:
                - message: give only one of managed, url, urlSecretRef and sentinel
                  rule: '[has(self.managed), has(self.url), has(self.urlSecretRef), has(self.sentinel)].filter(given,
                    given).size() <= 1'
                - message: url must start with redis:// or rediss:// and hold no spaces
                  rule: '!has(self.url) || self.url.matches(''^rediss?://[^[:space:]]+$'')'
                - message: 'url must not hold a password: put the URL in a Secret and use urlSecretRef, or use passwordSecretRef'
                  rule: '!has(self.url) || !self.url.matches(''://.*:.*@|[?&](ssl_)?password='')'
                - message: caSecretRef needs a url that starts with rediss://
                  rule: '!has(self.url) || !has(self.caSecretRef) || self.url.startsWith(''rediss://'')'
                - message: passwordSecretRef and caSecretRef need one of url, urlSecretRef and sentinel
                  rule: (has(self.url) || has(self.urlSecretRef) || has(self.sentinel)) || !(has(self.passwordSecretRef)
                    || has(self.caSecretRef))
                - message: 'switching to or from the managed Redis would strand its jobs: create another DelayedQueue'
                  rule: (has(self.url) || has(self.urlSecretRef) || has(self.sentinel)) == (has(oldSelf.url) ||
                    has(oldSelf.urlSecretRef) || has(oldSelf.sentinel))
                - message: 'changing keyPrefix would strand the jobs under the old one: create another DelayedQueue'
                  rule: self.keyPrefix == oldSelf.keyPrefix
                - message: managed.storageClassName is fixed
                  rule: '(has(self.managed) && has(self.managed.storageClassName) ? self.managed.storageClassName
                    : '''') == (has(oldSelf.managed) && has(oldSelf.managed.storageClassName) ? oldSelf.managed.storageClassName
                    : '''')'
                description: The Redis that holds the jobs. Give at most one of `managed`, which is the default,
                  `url`, `urlSecretRef` and `sentinel`. You can't switch to or from the managed Redis later, because
                  its jobs would be left behind.
                default:
                  keyPrefix: rq
              timer:
                properties:
                  replicas:
                    description: How many timer pods run. All of them are active, so with two, a restart of one
                      delays no job.
                    maximum: 10
                    minimum: 1
                    type: integer
                    default: 2
                  resources:
                    properties:
                      requests:
                        additionalProperties:
                          minimum: 0
                          x-kubernetes-preserve-unknown-fields: true
                        allOf:
                        - properties:
                            cpu:
                              pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                *$
                            memory:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                            ephemeral-storage:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                        type: object
                        description: 'The amounts that the container is guaranteed, such as `{cpu: 100m, memory:
                          256Mi}`. An amount that can''t work is refused, such as `512MB`, or `512m` of memory,
                          which means half a byte.'
                      limits:
                        additionalProperties:
                          minimum: 0
                          x-kubernetes-preserve-unknown-fields: true
                        allOf:
                        - properties:
                            cpu:
                              pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                *$
                            memory:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                            ephemeral-storage:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                        type: object
                        description: The most that the container may use, in the same form.
                    type: object
                    description: The timer container's CPU and memory.
                    default:
                      requests:
                        cpu: 20m
                        memory: 64Mi
                  podTemplate:
                    description: Changes to the timer's pods, whose container is named `timer`.
                    properties:
                      metadata:
                        description: Labels and annotations for the pods.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: Any part of a pod's spec, which is merged over the pod that the operator makes.
                          Maps merge by key, lists by `name`, and `volumeMounts` by `mountPath`. Other lists are
                          replaced, and so is the handler of a probe or a hook. `null` removes one of the operator's
                          settings, but a patch can't carry it, so use `kubectl create` or `kubectl replace` for
                          that.
                        properties:
                          terminationGracePeriodSeconds:
                            description: Refused here. Set it on the pool, so that its workers know it.
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: set terminationGracePeriodSeconds on the pool, so that its workers know it
                          rule: '!has(self.terminationGracePeriodSeconds)'
                    type: object
                type: object
                description: Settings for the timer, the process that moves due jobs to their queues, fires schedules,
                  and recovers the jobs of workers that have died.
                default:
                  replicas: 2
                  resources:
                    requests:
                      cpu: 20m
                      memory: 64Mi
              workers:
                description: The pools of workers. A pool is a set of identical pods that serve the same queues
                  and scale together. By default, one pool serves the queue named `default`.
                items:
                  properties:
                    name:
                      description: The pool's name, in lower-case letters, digits and `-`. It is part of the names
                        of its Deployments.
                      maxLength: 15
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                      default: default
                    queues:
                      description: The queues that the pool's workers take jobs from, in order of priority.
                      items:
                        maxLength: 128
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      maxItems: 32
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                      default:
                      - default
                    app:
                      maxLength: 4096
                      minLength: 1
                      type: string
                      description: The command with which your app starts its RQ worker, such as `manage.py rqworker
                        high default`. rq-delayed uses it to set your app up, and then runs the jobs itself. If
                        the command uses other queues, another serializer or another Redis than this resource names,
                        the worker refuses to start and says which.
                    lifespan:
                      maxLength: 512
                      minLength: 1
                      type: string
                      description: A context manager or an ASGI app, as `MODULE:NAME`, that each job process enters
                        when it starts and leaves when it ends. Use it to open connection pools that jobs share.
                    env:
                      description: Environment variables for this pool's workers. If `spec.env` has the same variable,
                        this value wins.
                      items:
                        properties:
                          name:
                            description: The variable's name. Names that the operator sets, such as `RQ_REDIS_URL`,
                              are refused.
                            maxLength: 256
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: 'the operator sets this variable: use the matching field of the spec'
                              rule: '!(self in [''RQ_REDIS_URL'', ''RQ_KEY_PREFIX'', ''RQ_DELAYED_REDIS_PASSWORD'',
                                ''RQ_DELAYED_REDIS_CA_FILE'', ''RQ_DELAYED_SENTINELS'', ''RQ_DELAYED_SENTINEL_MASTER'',
                                ''RQ_DELAYED_SENTINEL_PASSWORD'', ''RQ_DELAYED_SERIALIZER'', ''RQ_DELAYED_PORT'',
                                ''RQ_DELAYED_RESOURCE'', ''RQ_DELAYED_PROCESSES'', ''RQ_DELAYED_CONCURRENCY'', ''RQ_DELAYED_GRACE_PERIOD'',
                                ''RQ_DELAYED_ON_INTERRUPT'', ''RQ_DELAYED_POOL'', ''RQ_DELAYED_POD'', ''RQ_DELAYED_RETIRE_FILE'',
                                ''RQ_DELAYED_VERSION'', ''RQ_DELAYED_WAIT_FOR_CODE'', ''RQ_DELAYED_TRIAL_FAILURES'',
                                ''RQ_DELAYED_VERDICT_FILE'', ''RQ_DELAYED_SCHEDULES_JSON'', ''RQ_DELAYED_SCHEDULES_GENERATION'',
                                ''RQ_DELAYED_QUEUES_JSON'', ''RQ_DELAYED_QUEUES_GENERATION'', ''RQ_DELAYED_CONSOLE_HOST'',
                                ''RQ_DELAYED_CONSOLE_TOKEN''])'
                          value:
                            type: string
                            description: The variable's value. As in a pod, `$(NAME)` stands for an earlier variable,
                              such as `$(RQ_REDIS_URL)`.
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where the value comes from, such as a `secretKeyRef`, as in a pod.
                        required:
                        - name
                        type: object
                      maxItems: 256
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    envFrom:
                      description: ConfigMaps and Secrets whose keys become variables of this pool's workers, after
                        those of `spec.envFrom`.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      maxItems: 32
                      type: array
                    processes:
                      description: How many processes run jobs in each pod. Raise it to run more jobs at once, each
                        in its own process.
                      maximum: 256
                      minimum: 1
                      type: integer
                      default: 1
                    concurrency:
                      description: How many jobs each process runs at once. Above 1, functions run in threads and
                        coroutines on one event loop, so jobs share the process's global variables, and the process
                        is reused from job to job.
                      maximum: 10000
                      minimum: 1
                      type: integer
                      default: 1
                    maxJobsPerProcess:
                      minimum: 0
                      type: integer
                      description: How many jobs a process runs before it is replaced. With 1, each job has its
                        own process, as under RQ. With 0 there is no limit, which is much faster for short jobs.
                        Any other number must be at least `concurrency`. The default is 1, but it is 0 if `concurrency`
                        is above 1, if there is a `lifespan`, or if the worker class is a `SimpleWorker`.
                    unwind:
                      type: boolean
                      description: A job that has its own process is killed at a stop command or at the end of the
                        grace period, as under RQ. With `true`, `Interrupted` is raised in the job first, so that
                        its `finally` blocks run. A process that is reused for several jobs always raises it.
                    maxMemory:
                      maxLength: 32
                      type: string
                      description: A process that is reused for several jobs is replaced when it has grown past
                        this size, such as `512Mi`, and its running jobs have ended. The size is for each process,
                        so keep `processes` times this size well under the pod's memory limit. By default there
                        is no limit.
                      x-kubernetes-validations:
                      - message: maxMemory must be an amount of memory with its unit, such as 512Mi or 1.5Gi
                        rule: self.matches('^[0-9]+([.][0-9]+)?(k|Ki|[MGT]i?)$') && self.matches('[1-9]')
                    terminationGracePeriodSeconds:
                      description: How long running jobs get to finish once their pod has been sent SIGTERM, as
                        in an eviction or a rolling update. When the operator scales a pool down, it waits for running
                        jobs however long they take.
                      maximum: 604800
                      minimum: 1
                      type: integer
                      default: 300
                    onInterrupt:
                      description: What happens to a job that is cut short by a crash or by the end of the grace
                        period. `Requeue` runs it again. `Fail` marks it as failed, for jobs that must never run
                        twice.
                      enum:
                      - Requeue
                      - Fail
                      type: string
                      default: Requeue
                    waitForCodeSeconds:
                      description: How long a job whose function a pod can't import waits for a pod that can, as
                        when a producer is deployed before its workers. With 0, such a job fails at once.
                      maximum: 86400
                      minimum: 0
                      type: integer
                      default: 300
                    failureTTLSeconds:
                      maximum: 3153600000
                      minimum: 1
                      type: integer
                      description: How long a failed job is kept, unless it sets its own `failure_ttl`. The default
                        is a year, as in RQ, which lets failed jobs fill Redis. A change does not affect jobs that
                        have already failed.
                    protectAfterSeconds:
                      description: Once a job has run for this long, the operator annotates its pod so that node
                        autoscalers don't evict it. 0 turns that off.
                      maximum: 604800
                      minimum: 0
                      type: integer
                      default: 60
                    suspend:
                      description: With `true`, running jobs finish and the pool goes to zero pods. Its other jobs
                        wait in their queues. This needs `autoscaling.enabled`.
                      type: boolean
                      default: false
                    args:
                      description: More flags for `rq-delayed worker`. They win over the pool's fields, and the
                        autoscaler takes `--processes` and `--concurrency` into account. A flag that the operator
                        relies on, such as `--grace-period`, causes the condition `SpecWarning`.
                      items:
                        maxLength: 4096
                        type: string
                      maxItems: 64
                      type: array
                    resources:
                      properties:
                        requests:
                          additionalProperties:
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          allOf:
                          - properties:
                              cpu:
                                pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                  *$
                              memory:
                                pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                  *$
                              ephemeral-storage:
                                pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                  *$
                          type: object
                          description: 'The amounts that the container is guaranteed, such as `{cpu: 100m, memory:
                            256Mi}`. An amount that can''t work is refused, such as `512MB`, or `512m` of memory,
                            which means half a byte.'
                        limits:
                          additionalProperties:
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          allOf:
                          - properties:
                              cpu:
                                pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                  *$
                              memory:
                                pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                  *$
                              ephemeral-storage:
                                pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                  *$
                          type: object
                          description: The most that the container may use, in the same form.
                      type: object
                      description: The worker container's CPU and memory. If neither this, a `podTemplate` nor a
                        LimitRange gives any, it requests 50m and 64Mi. That fits one process with no app loaded,
                        so set your own. `{}` requests nothing.
                    strategy:
                      properties:
                        type:
                          enum:
                          - RollingUpdate
                          - Recreate
                          - Handover
                          type: string
                          description: '`Handover` runs the new version beside the old one, lets old pods finish
                            their jobs, and stops a version whose jobs fail. `RollingUpdate` and `Recreate` work
                            as in a Deployment, so running jobs get only the grace period. The default is `Handover`.
                            It is `RollingUpdate` if autoscaling is off, if `rollingUpdate` is set, or if the pool
                            already runs as one plain Deployment.'
                        rollingUpdate:
                          properties:
                            maxSurge:
                              description: How many extra pods may run during a rollout, as a number or a percentage.
                              minimum: 0
                              pattern: ^(100|[1-9]?[0-9])%$
                              x-kubernetes-int-or-string: true
                              default: 50%
                            maxUnavailable:
                              description: How many old pods may stop before new ones are ready, as a number or
                                a percentage. With 0, an image that can't start costs the pool no capacity.
                              minimum: 0
                              pattern: ^(100|[1-9]?[0-9])%$
                              x-kubernetes-int-or-string: true
                              default: 0
                          type: object
                          x-kubernetes-validations:
                          - message: 'maxSurge and maxUnavailable must not both be 0: no pod could be replaced'
                            rule: '[self.maxSurge, self.maxUnavailable].exists(pods, pods != 0 && pods != ''0%'')'
                          description: How fast a `RollingUpdate` replaces pods.
                          default:
                            maxSurge: 50%
                            maxUnavailable: 0
                        handover:
                          properties:
                            maxWaitSeconds:
                              description: How long an old pod may stay to finish its jobs, once it has stopped
                                taking new ones. After that it gets SIGTERM and the grace period.
                              maximum: 2592000
                              minimum: 0
                              type: integer
                              default: 86400
                            maxFailures:
                              description: How many attempts a new version may have running or failed until it has
                                shown that it works. At this number it gets almost no more jobs, and it is stopped
                                if the previous version does better. 0 turns this trial off.
                              maximum: 10000
                              minimum: 0
                              type: integer
                              default: 20
                            maxOldPods:
                              maximum: 10000
                              minimum: 0
                              type: integer
                              description: How many old pods may stay to finish their jobs. Past this number, the
                                oldest get SIGTERM. The default is three times `maxReplicas`.
                          type: object
                          description: How long a `Handover` waits for old pods, and how many failures it allows
                            a new version.
                          default:
                            maxWaitSeconds: 86400
                            maxFailures: 20
                      type: object
                      description: How the pool's pods are replaced when you change their image or settings.
                      default:
                        rollingUpdate:
                          maxSurge: 50%
                          maxUnavailable: 0
                        handover:
                          maxFailures: 20
                          maxWaitSeconds: 86400
                    disruptionBudget:
                      properties:
                        minAvailable:
                          minimum: 0
                          pattern: ^(100|[1-9]?[0-9])%$
                          x-kubernetes-int-or-string: true
                          description: How many pods must stay ready, as a number or a percentage. Set either this
                            or `maxUnavailable`.
                        maxUnavailable:
                          minimum: 0
                          pattern: ^(100|[1-9]?[0-9])%$
                          x-kubernetes-int-or-string: true
                          description: How many pods may be missing at once, as a number or a percentage.
                      type: object
                      x-kubernetes-validations:
                      - message: set minAvailable or maxUnavailable
                        rule: has(self.minAvailable) != has(self.maxUnavailable)
                      description: A PodDisruptionBudget, which limits how many of the pool's pods are evicted at
                        once, as when a node is drained. By default there is none.
                    podTemplate:
                      description: Changes to this pool's pods, which are applied after `spec.podTemplate`. The
                        container is named `worker`.
                      properties:
                        metadata:
                          description: Labels and annotations for the pods.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        spec:
                          description: Any part of a pod's spec, which is merged over the pod that the operator
                            makes. Maps merge by key, lists by `name`, and `volumeMounts` by `mountPath`. Other
                            lists are replaced, and so is the handler of a probe or a hook. `null` removes one of
                            the operator's settings, but a patch can't carry it, so use `kubectl create` or `kubectl
                            replace` for that.
                          properties:
                            terminationGracePeriodSeconds:
                              description: Refused here. Set it on the pool, so that its workers know it.
                              type: integer
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: set terminationGracePeriodSeconds on the pool, so that its workers know it
                            rule: '!has(self.terminationGracePeriodSeconds)'
                      type: object
                    autoscaling:
                      properties:
                        enabled:
                          description: Whether the operator sets the number of pods. With `false`, the Deployment
                            starts with `minReplicas` and is then left to you, an HPA or KEDA, whose scale-downs
                            give running jobs only the grace period.
                          type: boolean
                          default: true
                        minReplicas:
                          description: The fewest pods that the pool has. With 0, an idle pool has none, and a job
                            that was not scheduled ahead waits for a pod to start.
                          maximum: 1000
                          minimum: 0
                          type: integer
                          default: 1
                        maxReplicas:
                          description: The most pods that the autoscaler asks for.
                          maximum: 1000
                          minimum: 1
                          type: integer
                          default: 10
                        targetWaitSeconds:
                          description: How long a job that is due may wait for a worker. A lower value starts more
                            pods for the same jobs, and 0 asks for enough to run every waiting job at once.
                          maximum: 86400
                          minimum: 0
                          type: number
                          default: 5
                        leadSeconds:
                          description: How long before scheduled jobs are due the operator starts pods for them.
                            Make it longer than a pod takes to start, including any new node that it needs.
                          maximum: 3600
                          minimum: 0
                          type: integer
                          default: 60
                        scaleDownDelaySeconds:
                          description: How long the load must stay lower before the pool shrinks. Make it longer
                            than the gaps between your bursts of jobs.
                          maximum: 86400
                          minimum: 0
                          type: integer
                          default: 60
                      type: object
                      x-kubernetes-validations:
                      - message: minReplicas must not be greater than maxReplicas
                        rule: self.minReplicas <= self.maxReplicas
                      description: How the number of pods follows the jobs that are running, waiting or due soon.
                      default:
                        enabled: true
                        minReplicas: 1
                        maxReplicas: 10
                        targetWaitSeconds: 5.0
                        leadSeconds: 60
                        scaleDownDelaySeconds: 60
                  type: object
                  x-kubernetes-validations:
                  - message: 'suspend needs autoscaling.enabled: otherwise the operator does not set the replicas'
                    rule: '!self.suspend || self.autoscaling.enabled'
                  - message: 'Handover needs autoscaling.enabled: for a fixed size, make minReplicas equal maxReplicas'
                    rule: '!has(self.strategy.type) || self.strategy.type != ''Handover'' || self.autoscaling.enabled'
                  - message: 'maxJobsPerProcess must be 0 or at least concurrency, or some slots could never be
                      filled: lower concurrency, and raise processes to run as many jobs at once'
                    rule: '!has(self.maxJobsPerProcess) || self.maxJobsPerProcess == 0 || self.maxJobsPerProcess
                      >= self.concurrency'
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                default:
                - name: default
                  queues:
                  - default
                  processes: 1
                  concurrency: 1
                  terminationGracePeriodSeconds: 300
                  onInterrupt: Requeue
                  waitForCodeSeconds: 300
                  protectAfterSeconds: 60
                  suspend: false
                  strategy:
                    handover:
                      maxFailures: 20
                      maxWaitSeconds: 86400
                    rollingUpdate:
                      maxSurge: 50%
                      maxUnavailable: 0
                  autoscaling:
                    enabled: true
                    leadSeconds: 60
                    maxReplicas: 10
                    minReplicas: 1
                    scaleDownDelaySeconds: 60
                    targetWaitSeconds: 5.0
              queues:
                description: Pauses and limits for queues, which hold over all pods. A queue needs no entry here
                  to be served. The timers copy these rules to Redis, so an edit replaces the timer's pods and no
                  worker's, and takes effect once a new timer runs. A pool that is new, has no pods or is given
                  another queue waits until that queue's rules are in Redis.
                items:
                  description: One entry of `spec.queues`.
                  properties:
                    name:
                      description: The queue's name. One that no pool lists causes the condition `SpecWarning`.
                      maxLength: 128
                      pattern: ^[^\x00-\x1f]+$
                      type: string
                    paused:
                      description: With `true`, none of the queue's jobs start. Running jobs finish, and producers
                        can still add jobs.
                      type: boolean
                      default: false
                    rate:
                      maxLength: 32
                      type: string
                      description: 'How often jobs may start, over all pods, as a whole number for a time in lower
                        case: `10/s`, `6/m`, `50/15m`, `1000/h` or `5/d`. It can be at most 10,000 a second, and
                        the number at most 1,000,000. By default there is no limit.'
                      x-kubernetes-validations:
                      - message: rate must be whole starts for a time, in lower case, such as 10/s, 6/m or 50/15m
                        rule: self.matches(r'^ *([1-9][0-9]{0,6}) */ *([1-9][0-9]{0,2})? *(s|sec|second|m|min|minute|h|hr|hour|d|day)s?
                          *$') && !self.matches('[^a-z]ms *$')
                      - message: 'rate is past the limits: 10,000/s, and 1,000,000 starts'
                        rule: '!(self.matches(r''^ *([1-9][0-9]{0,6}) */ *([1-9][0-9]{0,2})? *(s|sec|second|m|min|minute|h|hr|hour|d|day)s?
                          *$'') && !self.matches(''[^a-z]ms *$'')) || int(self.find(''[0-9]+'')) <= 1000000 && int(self.find(''[0-9]+''))
                          <= 10000 * (self.matches(''/ *[0-9]'') ? int(self.findAll(''[0-9]+'')[1]) : 1) * {''s'':
                          1, ''m'': 60, ''h'': 3600, ''d'': 86400}[self.find(''[smhd]'')]'
                    concurrency:
                      maximum: 1000000
                      minimum: 1
                      type: integer
                      description: How many of the queue's jobs may run at once, over all pods. By default there
                        is no limit.
                    perKey:
                      properties:
                        rate:
                          maxLength: 32
                          type: string
                          description: How often the jobs of one key may start, such as `1/s`.
                          x-kubernetes-validations:
                          - message: rate must be whole starts for a time, in lower case, such as 10/s, 6/m or 50/15m
                            rule: self.matches(r'^ *([1-9][0-9]{0,6}) */ *([1-9][0-9]{0,2})? *(s|sec|second|m|min|minute|h|hr|hour|d|day)s?
                              *$') && !self.matches('[^a-z]ms *$')
                          - message: 'rate is past the limits: 10,000/s, and 1,000,000 starts'
                            rule: '!(self.matches(r''^ *([1-9][0-9]{0,6}) */ *([1-9][0-9]{0,2})? *(s|sec|second|m|min|minute|h|hr|hour|d|day)s?
                              *$'') && !self.matches(''[^a-z]ms *$'')) || int(self.find(''[0-9]+'')) <= 1000000
                              && int(self.find(''[0-9]+'')) <= 10000 * (self.matches(''/ *[0-9]'') ? int(self.findAll(''[0-9]+'')[1])
                              : 1) * {''s'': 1, ''m'': 60, ''h'': 3600, ''d'': 86400}[self.find(''[smhd]'')]'
                        concurrency:
                          maximum: 1000000
                          minimum: 1
                          type: integer
                          description: How many jobs of one key may run at once. With 1, they run in order.
                      type: object
                      description: The same limits for each key. A key is a label, such as a tenant's id, that a
                        producer gives its jobs with `with_key`. Jobs with no key are not limited by this.
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              schedules:
                description: Recurring jobs. Each due time enqueues one ordinary RQ job, however many timers run.
                  All schedules together may take 100,000 bytes as JSON.
                items:
                  properties:
                    name:
                      description: The schedule's name, in letters, digits, `-` and `_`. The id of each run starts
                        with it. Renaming a schedule makes a new one.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9_]*$
                      type: string
                    cron:
                      type: string
                      description: When the schedule fires, as five cron fields such as `"30 2 * * MON"`, or as
                        a name such as `"@daily"`. Give either this or `every`.
                      maxLength: 1024
                      x-kubernetes-validations:
                      - message: 'cron starts with a zone: take it out, and write it as timeZone'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*(CRON_)?TZ\s*=')
                      - message: 'cron is an interval: in place of cron, write every, such as every: 5m'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*@?every\b')
                      - message: cron must have five fields (minute, hour, day, month, weekday), or be @hourly,
                          @daily, @weekly, @monthly or @yearly. For seconds, use every
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || self.matches(r'(?i)^\s*(\S+\s+){4}\S+\s*$|^\s*@(hourly|daily|midnight|weekly|monthly|yearly|annually)\s*$|^\s*(CRON_)?TZ\s*=|^\s*@?every\b|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]')
                      - message: 'cron has a bad minute: it takes 0 to 59, in lists, ranges and steps such as 1,5-9/2'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*(\S+\s+){4}\S+\s*$')
                          || self.matches(r'(?i)^\s*(\S+\s+){0}(([*?]|(0*[1-5]?\d)(-(0*[1-5]?\d))?)(/0*[1-9]\d*)?)(,(([*?]|(0*[1-5]?\d)(-(0*[1-5]?\d))?)(/0*[1-9]\d*)?))*(\s|$)|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]')
                      - message: 'cron has a bad hour: it takes 0 to 23, in lists, ranges and steps such as 1,5-9/2'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*(\S+\s+){4}\S+\s*$')
                          || self.matches(r'(?i)^\s*(\S+\s+){1}(([*?]|(0*(1?\d|2[0-3]))(-(0*(1?\d|2[0-3])))?)(/0*[1-9]\d*)?)(,(([*?]|(0*(1?\d|2[0-3]))(-(0*(1?\d|2[0-3])))?)(/0*[1-9]\d*)?))*(\s|$)|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]')
                      - message: 'cron has a bad day: it takes 1 to 31, L or LW, in lists, ranges and steps such
                          as 1,5-9/2'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*(\S+\s+){4}\S+\s*$')
                          || self.matches(r'(?i)^\s*(\S+\s+){2}(([*?]|(0*([1-9]|[12]\d|3[01])|LW?)(-(0*([1-9]|[12]\d|3[01])|LW?))?)(/0*[1-9]\d*)?)(,(([*?]|(0*([1-9]|[12]\d|3[01])|LW?)(-(0*([1-9]|[12]\d|3[01])|LW?))?)(/0*[1-9]\d*)?))*(\s|$)|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]')
                      - message: 'cron has a bad month: it takes 1 to 12 or JAN to DEC, in lists, ranges and steps
                          such as 1,5-9/2'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*(\S+\s+){4}\S+\s*$')
                          || self.matches(r'(?i)^\s*(\S+\s+){3}(([*?]|(0*([1-9]|1[0-2])|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)(-(0*([1-9]|1[0-2])|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC))?)(/0*[1-9]\d*)?)(,(([*?]|(0*([1-9]|1[0-2])|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)(-(0*([1-9]|1[0-2])|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC))?)(/0*[1-9]\d*)?))*(\s|$)|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]')
                      - message: 'cron has a bad weekday: it takes 0 to 7, SUN to SAT, MON#2 or 5L, in lists, ranges
                          and steps such as 1,5-9/2'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*(\S+\s+){4}\S+\s*$')
                          || self.matches(r'(?i)^\s*(\S+\s+){4}(([*?]|(0*[0-7]|SUN|MON|TUE|WED|THU|FRI|SAT)(-(0*[0-7]|SUN|MON|TUE|WED|THU|FRI|SAT))?)(/0*[1-9]\d*|#0*[1-5])?|0*[0-7]L|L[0-7])(,(([*?]|(0*[0-7]|SUN|MON|TUE|WED|THU|FRI|SAT)(-(0*[0-7]|SUN|MON|TUE|WED|THU|FRI|SAT))?)(/0*[1-9]\d*|#0*[1-5])?|0*[0-7]L|L[0-7]))*(\s|$)|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]')
                    every:
                      x-kubernetes-int-or-string: true
                      allOf:
                      - pattern: (?P<a_duration_such_as_90s_or_1h30m>(?i)^\s*(\d*\.?\d+|(\d*\.?\d+\s*(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)\s*)+)\s*$)|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]
                      - pattern: (?P<at_least_1_second>[1-9])
                      description: The time between runs, such as `90s` or `1h30m`, and at least a second. It counts
                        from the Unix epoch, so it never drifts, and `1h` fires on the hour.
                      minimum: 1
                    timeZone:
                      maxLength: 64
                      type: string
                      description: The time zone in which `cron` is read, such as `Europe/Berlin`. The default is
                        UTC.
                      x-kubernetes-validations:
                      - message: 'timeZone is unknown: use a name like Europe/Berlin'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('UTC') || self.matches(r'(?i)^((Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|Brazil|Canada|Chile|Mexico|US|SystemV|posix|right)/\S+|CET|CST6CDT|Cuba|EET|EST|EST5EDT|Egypt|Eire|Factory|GB|GB-Eire|GMT|GMT[-+]?0|Greenwich|HST|Hongkong|Iceland|Iran|Israel|Jamaica|Japan|Kwajalein|Libya|MET|MST|MST7MDT|NZ|NZ-CHAT|Navajo|PRC|PST8PDT|Poland|Portugal|ROC|ROK|Singapore|Turkey|UCT|UTC|Universal|W-SU|WET|Zulu|localtime|posixrules)$')
                    func:
                      description: The dotted path of the function to run, such as `shop.jobs.report`. Only workers
                        import it.
                      maxLength: 512
                      pattern: ^[^\s.:/]+(\.[^\s.:/]+)+$
                      type: string
                    args:
                      description: The function's positional arguments, as JSON values.
                      items:
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    kwargs:
                      description: The function's keyword arguments, as JSON values. `kubectl apply` drops a key
                        whose value is `null`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    queue:
                      description: The queue on which each run is enqueued. A pool must serve it.
                      maxLength: 128
                      minLength: 1
                      type: string
                      default: default
                    timeoutSeconds:
                      maximum: 2147483647
                      minimum: -1
                      type: integer
                      description: How long a run may take, or -1 for no limit. The default is 180, as in RQ.
                    concurrencyPolicy:
                      description: '`Forbid` skips a run while the previous one has not ended. That includes a run
                        that waits for a retry, is snoozed, or is held up by a pause or a limit.'
                      enum:
                      - Allow
                      - Forbid
                      type: string
                      default: Allow
                    startingDeadlineSeconds:
                      description: After an outage, the latest due time still fires if it is no older than this.
                        All other due times are counted as missed.
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                      default: 3600
                    suspend:
                      description: With `true`, the schedule fires nothing. The runs that it leaves out are not
                        made up later.
                      type: boolean
                      default: false
                    retry:
                      properties:
                        max:
                          description: How many times a run that fails is tried again.
                          maximum: 1000
                          minimum: 1
                          type: integer
                        intervalSeconds:
                          items:
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                          maxItems: 1000
                          minItems: 1
                          type: array
                          description: 'The wait before each retry, as a list with up to `max` entries. If it has
                            fewer, the first is repeated, as in RQ: `[60, 600]` with `max: 3` waits 60, 60 and 600
                            seconds. Without it, a run is retried at once.'
                      required:
                      - max
                      type: object
                      description: How a run that fails is retried. By default it is not.
                      x-kubernetes-validations:
                      - message: intervalSeconds has more entries than max allows retries
                        rule: '!has(self.intervalSeconds) || self.intervalSeconds.size() <= self.max'
                    resultTTLSeconds:
                      maximum: 2147483647
                      minimum: -1
                      type: integer
                      description: How long a finished run is kept. 0 deletes it at once, and -1 keeps it for ever.
                        The default is the worker's, which is 500 unless you change it.
                    failureTTLSeconds:
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                      description: How long a failed run is kept. The default is the pool's `failureTTLSeconds`.
                    description:
                      maxLength: 1000
                      minLength: 1
                      type: string
                      description: The text that lists and logs show for a run, in place of the function call.
                    meta:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: JSON values to add to the `meta` of each run's job.
                      properties:
                        schedule:
                          description: The timer sets this key in each run, so you can't.
                          type: string
                        due:
                          description: The timer sets this key in each run, so you can't.
                          type: string
                      x-kubernetes-validations:
                      - message: 'the timer sets schedule: choose another key'
                        rule: '!has(self.schedule)'
                      - message: 'the timer sets due: choose another key'
                        rule: '!has(self.due)'
                    onSuccess:
                      maxLength: 512
                      pattern: ^[^\s.:/]+(\.[^\s.:/]+)+$
                      type: string
                      description: The dotted path of RQ's success callback for each run.
                    onFailure:
                      maxLength: 512
                      pattern: ^[^\s.:/]+(\.[^\s.:/]+)+$
                      type: string
                      description: The dotted path of RQ's failure callback. It is called for each attempt that
                        fails, also before a retry.
                    onStopped:
                      maxLength: 512
                      pattern: ^[^\s.:/]+(\.[^\s.:/]+)+$
                      type: string
                      description: The dotted path of RQ's callback for a run that is stopped.
                  required:
                  - name
                  - func
                  type: object
                  x-kubernetes-validations:
                  - message: give either cron or every
                    rule: has(self.cron) != has(self.every)
                  - message: 'timeZone has no effect on every: use cron'
                    rule: has(self.cron) || !has(self.timeZone) || self.timeZone in ['UTC', 'utc']
                  - message: 'timeoutSeconds must not be 0: -1 is no timeout'
                    rule: '!has(self.timeoutSeconds) || self.timeoutSeconds != 0'
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              console:
                properties:
                  enabled:
                    description: With `false`, the console's Deployment, Service and token are removed, and you
                      keep these settings.
                    type: boolean
                    default: true
                  readOnly:
                    description: With `true`, the console refuses every change, such as requeueing or deleting a
                      job.
                    type: boolean
                    default: false
                  hideArguments:
                    description: With `true`, the console shows no job's arguments.
                    type: boolean
                    default: false
                  publicURL:
                    maxLength: 512
                    type: string
                    description: The address at which browsers reach the console through your own Ingress or proxy,
                      such as `https://ops.example.com/shop`.
                    x-kubernetes-validations:
                    - message: publicURL must be like https://ops.example.com/shop, with no user or query
                      rule: self.matches('^https?://[-A-Za-z0-9._]+(:[0-9]{1,5})?(/[-A-Za-z0-9._~]+)*/?$')
                  userHeader:
                    maxLength: 100
                    pattern: ^[A-Za-z][-A-Za-z0-9]*$
                    type: string
                    description: The header in which your sign-in proxy sends the user's name, such as `X-Forwarded-User`,
                      so that the console can record who made each change. It needs `trustedProxies`.
                  trustedProxies:
                    description: The addresses or networks of that proxy, such as `10.0.3.0/24`. `userHeader` is
                      believed only from these.
                    items:
                      maxLength: 50
                      pattern: ^[0-9A-Fa-f.:]+(/[1-9][0-9]{0,2})?$
                      type: string
                    maxItems: 100
                    type: array
                  resources:
                    properties:
                      requests:
                        additionalProperties:
                          minimum: 0
                          x-kubernetes-preserve-unknown-fields: true
                        allOf:
                        - properties:
                            cpu:
                              pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                *$
                            memory:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                            ephemeral-storage:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                        type: object
                        description: 'The amounts that the container is guaranteed, such as `{cpu: 100m, memory:
                          256Mi}`. An amount that can''t work is refused, such as `512MB`, or `512m` of memory,
                          which means half a byte.'
                      limits:
                        additionalProperties:
                          minimum: 0
                          x-kubernetes-preserve-unknown-fields: true
                        allOf:
                        - properties:
                            cpu:
                              pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                *$
                            memory:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                            ephemeral-storage:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                        type: object
                        description: The most that the container may use, in the same form.
                    type: object
                    description: The console container's CPU and memory. A change to many jobs needs about 50 bytes
                      more for each job.
                    default:
                      requests:
                        cpu: 20m
                        memory: 96Mi
                  podTemplate:
                    description: Changes to the console's pod, whose container is named `console`. Mount here any
                      file that a variable or the Redis URL names, except that of `redis.caSecretRef`. Any edit
                      of the console's settings, and an upgrade of the operator, replaces the pod, which stops a
                      change to many jobs halfway.
                    properties:
                      metadata:
                        description: Labels and annotations for the pods.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: Any part of a pod's spec, which is merged over the pod that the operator makes.
                          Maps merge by key, lists by `name`, and `volumeMounts` by `mountPath`. Other lists are
                          replaced, and so is the handler of a probe or a hook. `null` removes one of the operator's
                          settings, but a patch can't carry it, so use `kubectl create` or `kubectl replace` for
                          that.
                        properties:
                          terminationGracePeriodSeconds:
                            description: Refused here. Set it on the pool, so that its workers know it.
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: set terminationGracePeriodSeconds on the pool, so that its workers know it
                          rule: '!has(self.terminationGracePeriodSeconds)'
                    type: object
                type: object
                x-kubernetes-validations:
                - message: userHeader needs trustedProxies, the addresses of the proxy that sets it
                  rule: '!has(self.userHeader) || (has(self.trustedProxies) && size(self.trustedProxies) > 0)'
                description: The console, a web page for queues, errors and workers that asks for a token. It runs
                  only if this field is present. Its one pod uses the operator's image, with the chart's pull policy
                  and with the pull Secrets of the chart and of this resource, which must exist in this namespace.
                  It gets the Redis settings, but neither `command` nor `serializer`. If it can't start, the condition
                  `ConsoleReady` says why, and the resource stays ready.
            required:
            - image
            type: object
          status:
            description: What the operator last saw.
            properties:
              scheduled:
                type: integer
                description: How many jobs are not due yet. All counts of jobs are some seconds old, and are absent
                  while the operator can't read them from the timer.
              waiting:
                type: integer
                description: How many jobs are due and wait for a worker.
              running:
                type: integer
                description: How many jobs are running.
              failed:
                type: integer
                description: How many jobs have failed with no retry left, and are still kept.
              oldestWaitingSince:
                type: string
                description: When the job that has waited longest was queued. It is absent if no job waits.
                format: date-time
              observedGeneration:
                description: The generation of the spec that this status is about.
                type: integer
                default: -1
              conditions:
                description: The resource's state, in the form that kubectl wait, Helm and Flux read.
                items:
                  properties:
                    type:
                      description: The condition's name, such as `Ready`.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, as one word for programs.
                      type: string
                    message:
                      description: The cause and what to do about it, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition is about.
                      type: integer
                    lastTransitionTime:
                      description: When the condition's `status` last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              concerns:
                items:
                  properties:
                    code:
                      description: What is wrong, as one word for programs.
                      type: string
                    kind:
                      description: 'What the problem is about: `redis`, `queue`, `worker` or `schedule`.'
                      type: string
                    subject:
                      type: string
                      description: The name of that queue or schedule, or of the worker's pod.
                    message:
                      description: What is wrong, and what to do about it.
                      type: string
                  required:
                  - code
                  - kind
                  - message
                  type: object
                type: array
                description: The problems that were found on any queue of this Redis. `rq-delayed info` and the
                  console show the same list.
              pods:
                type: integer
                description: How many worker pods are ready, in all pools.
              pools:
                description: Each pool's pods, and the jobs in its queues.
                items:
                  properties:
                    scheduled:
                      type: integer
                      description: How many jobs are not due yet. All counts of jobs are some seconds old, and are
                        absent while the operator can't read them from the timer.
                    waiting:
                      type: integer
                      description: How many jobs are due and wait for a worker.
                    running:
                      type: integer
                      description: How many jobs are running.
                    failed:
                      type: integer
                      description: How many jobs have failed with no retry left, and are still kept.
                    oldestWaitingSince:
                      type: string
                      description: When the job that has waited longest was queued. It is absent if no job waits.
                      format: date-time
                    name:
                      description: The pool's name.
                      type: string
                    strategy:
                      type: string
                      description: 'The strategy that is in force: `Handover`, `RollingUpdate` or `Recreate`.'
                    replicas:
                      description: The replicas of all the pool's Deployments together.
                      type: integer
                    readyReplicas:
                      description: How many of the pool's pods are ready.
                      type: integer
                    retiringReplicas:
                      description: How many pods take no more jobs, and will be removed once their running jobs
                        have ended.
                      type: integer
                    desiredReplicas:
                      description: How many pods the operator wants the pool to have.
                      type: integer
                    reason:
                      description: Why the operator wants that many pods.
                      type: string
                    versions:
                      items:
                        properties:
                          name:
                            description: The version's name, as in its pods' label `rq-delayed.io/version` and in
                              `rq-delayed requeue --version`.
                            type: string
                          image:
                            description: The image that the version runs.
                            type: string
                          stage:
                            description: '`Trial` while the version''s first jobs are being judged, `Untried` if
                              there are no jobs to judge it by, and then `Passed` or `Stopped`.'
                            type: string
                          cause:
                            type: string
                            description: Why the version has passed, was stopped or is suspected of being broken.
                          replicas:
                            description: The replicas of the version's Deployment.
                            type: integer
                          readyReplicas:
                            description: How many of the version's pods are ready.
                            type: integer
                        required:
                        - name
                        - image
                        - stage
                        - replicas
                        - readyReplicas
                        type: object
                      type: array
                      description: Under `Handover`, the version that the spec asks for, and then the older ones
                        that are still kept. Each edit that changes the pool's pods makes a new version.
                  required:
                  - name
                  - replicas
                  - readyReplicas
                  - retiringReplicas
                  - desiredReplicas
                  - reason
                  type: object
                type: array
              queues:
                items:
                  properties:
                    name:
                      description: The queue's name.
                      type: string
                    pausedBy:
                      items:
                        type: string
                      type: array
                      description: 'What has paused the queue: `resource` for the spec, `hand` for a command, the
                        console or your code, or both.'
                    rate:
                      type: string
                      description: The rate limit that is in force.
                    concurrency:
                      type: integer
                      description: The limit on jobs at once that is in force.
                    perKey:
                      properties:
                        rate:
                          type: string
                          description: How often the jobs of one key may start.
                        concurrency:
                          type: integer
                          description: How many jobs of one key may run at once.
                      type: object
                      description: The limits that are in force for each key, the label that a producer gives a
                        job with `with_key`.
                    byHand:
                      items:
                        type: string
                      type: array
                      description: The limits that were set or lifted by a command, the console or your code. They
                        win over the spec until you run `rq-delayed limit QUEUE --clear`.
                    keysWithOwnLimits:
                      type: integer
                      description: How many keys have been given limits of their own.
                    waiting:
                      description: How many of the queue's jobs are due.
                      type: integer
                    heldBy:
                      type: string
                      description: 'What keeps those jobs from starting: `paused`, `snoozed` (a job has raised `Snooze`
                        with a hold), `concurrency`, `rate`, or `keys` (the limits for each key).'
                    heldUntil:
                      type: string
                      description: When the pause or the snooze ends, if it has an end.
                      format: date-time
                  required:
                  - name
                  - waiting
                  type: object
                type: array
                description: The served queues that are paused, limited or held up by a snooze. It is absent while
                  the timer can't be read.
              schedules:
                description: The last and next run of each schedule in the spec.
                items:
                  properties:
                    name:
                      description: The schedule's name.
                      type: string
                    lastRun:
                      type: string
                      description: The due time of the schedule's latest run.
                    lastJobId:
                      type: string
                      description: The id of the latest run's job.
                    lastOutcome:
                      type: string
                      description: 'The outcome of the latest run that has ended: `finished`, `failed`, `stopped`,
                        `canceled`, `deleted` or `unknown`.'
                    nextRun:
                      type: string
                      description: When the schedule is next due. It is absent while the schedule is suspended,
                        or the timer can't be read.
                    skipped:
                      type: integer
                      description: 'How many runs `concurrencyPolicy: Forbid` has skipped.'
                    missed:
                      type: integer
                      description: How many due times had no run, as when no timer was running.
                    problem:
                      type: string
                      description: Why the schedule can't fire.
                    warning:
                      type: string
                      description: What in the schedule may not mean what you think, such as cron text that `rq
                        cron` reads differently.
                  required:
                  - name
                  type: object
                type: array
              storedSchedules:
                type: integer
                description: How many schedules your app has stored on the pools' queues with `set_schedule`. It
                  is absent if there are none.
              runsMissed:
                type: integer
                description: How many due times had no run, over all schedules that the pools' queues have had,
                  from the spec or stored. It is absent if there are none.
              unservedQueues:
                items:
                  properties:
                    name:
                      description: The queue's name.
                      type: string
                    waiting:
                      description: How many of the queue's jobs are due.
                      type: integer
                    scheduled:
                      description: How many of the queue's jobs are scheduled, and wait for a timer.
                      type: integer
                  required:
                  - name
                  - waiting
                  - scheduled
                  type: object
                type: array
                description: The queues of this Redis that hold jobs, but that no worker or timer serves. The other
                  counts leave them out.
            type: object
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: self.metadata.name.size() <= 40
          message: the name must be at most 40 characters, to fit in its children's
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
          message: the name must start with a letter and hold only lower-case letters, digits and '-'
