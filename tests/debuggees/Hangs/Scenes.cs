using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static Hangs.Program;

namespace Hangs;

public sealed class Account;

public sealed class Watchful : SynchronizationContext
{
    public Watchful() => SetWaitNotificationRequired();

    public override int Wait(nint[] waitHandles, bool waitAll, int millisecondsTimeout) => base.Wait(waitHandles, waitAll, millisecondsTimeout);
}

public static class Scenes
{
    static readonly TimeSpan Hour = TimeSpan.FromHours(1);
    static readonly List<object> Kept = [];

    [DllImport("libc")]
    static extern int pthread_mutex_lock(nint mutex);

    [DllImport("libc", EntryPoint = "pthread_mutex_lock"), SuppressGCTransition]
    static extern int LockInCooperativeMode(nint mutex);

    static unsafe nint HeldNativeMutex()
    {
        nint mutex = (nint)NativeMemory.AllocZeroed(64);
        _ = pthread_mutex_lock(mutex);
        return mutex;
    }

    /// <summary>Each thread holds one monitor and wants the next.</summary>
    public static void Ring(int length)
    {
        var accounts = Enumerable.Range(0, length).Select(_ => new Account()).ToArray();
        var allHeld = new Barrier(length);
        foreach (int i in Enumerable.Range(0, length))
        {
            Start($"ring{length}-{i}", () =>
            {
                lock (accounts[i])
                {
                    allHeld.SignalAndWait();
                    Monitor.Enter(Note(accounts[(i + 1) % length]));
                }
            });
        }
    }

    static Action? InConstructor;

    static class Settings
    {
        static Settings() => InConstructor!();

        [MethodImpl(MethodImplOptions.NoInlining)]
        public static void Use() { }
    }

    /// <summary>One cycle through every kind of owner. Thread N waits for thread N + 1.</summary>
    public static void Mixed()
    {
        var (account, gate, table, index) = (new Account(), new Lock(), new ReaderWriterLockSlim(), new ReaderWriterLockSlim());
        var allHeld = new Barrier(7);
        Thread? joined = null;
        void Holding(string name, Action take, Action wait) => Start(name, () =>
        {
            take();
            allHeld.SignalAndWait();
            wait();
        });
        Holding("mixed0", () => Monitor.Enter(account), () => Note(gate).Enter());
        Holding("mixed1", gate.Enter, () => Note(table).EnterReadLock());
        Holding("mixed2", table.EnterWriteLock, () => Note(index).EnterWriteLock());
        Holding("mixed3", index.EnterReadLock, () => Note(joined!).Join());
        joined = Start("mixed4", () =>
        {
            allHeld.SignalAndWait();
            Action use = Settings.Use;
            Note(use)();
        });
        InConstructor = () =>
        {
            allHeld.SignalAndWait();
            Monitor.Enter(Note(account));
        };
        Start("mixed5", () => RuntimeHelpers.RunClassConstructor(typeof(Settings).TypeHandle));
        allHeld.SignalAndWait();
        Start("bystander", () => Note(gate).Enter());
    }

    /// <summary>A reader waits only because a writer does.</summary>
    public static void WriterAhead()
    {
        var (account, table, allHeld) = (new Account(), new ReaderWriterLockSlim(), new Barrier(3));
        Start("ahead0", () =>
        {
            Monitor.Enter(account);
            allHeld.SignalAndWait();
            SpinWait.SpinUntil(() => table.WaitingWriteCount > 0);
            SynchronizationContext.SetSynchronizationContext(new Watchful());
            Note(table).EnterReadLock();
        });
        Start("ahead1", () =>
        {
            allHeld.SignalAndWait();
            Note(table).EnterWriteLock();
        });
        Start("ahead2", () =>
        {
            table.EnterReadLock();
            allHeld.SignalAndWait();
            Monitor.Enter(Note(account));
        });
    }

    public static void TaskCycle() => Start("task-owner", () =>
    {
        var account = new Account();
        ExpectNote();
        lock (account)
        {
            var started = new ManualResetEventSlim();
            var task = Task.Run(() =>
            {
                Thread.CurrentThread.Name = "task-worker";
                started.Set();
                Monitor.Enter(Note(account));
            });
            started.Wait();
            Note(task).Wait();
        }
    });

    /// <summary>Cycles of short timed waits, which run out while GCs run, and threads that are often in libm.</summary>
    public static void Restless()
    {
        static Thread Forever(string name, Action before, Action step) => Start(name, () =>
        {
            before();
            for (Note(0); ;)
                step();
        });
        var (first, second, allHeld) = (new ReaderWriterLockSlim(), new ReaderWriterLockSlim(), new Barrier(2));
        Forever("table0", () => { first.EnterWriteLock(); allHeld.SignalAndWait(); }, () => second.TryEnterWriteLock(3));
        Forever("table1", () => { second.EnterWriteLock(); allHeld.SignalAndWait(); }, () => first.TryEnterWriteLock(3));
        Forever("joiner", () => { }, () => Thread.CurrentThread.Join(3));
        Forever("maths", () => { }, () => Math.Pow(Math.Sin(Environment.TickCount), 1.5));
        Garbage(1);
        Forever("collector", () => { }, () => { GC.Collect(); Thread.Sleep(5); });
    }

    /// <summary>Two threads contend until their code is at its last tier, and then take the locks in opposite orders.</summary>
    public static void Hot()
    {
        var (tables, allHeld) = (new[] { new ReaderWriterLockSlim(), new ReaderWriterLockSlim() }, new Barrier(2));
        long end = Environment.TickCount64 + 4000;
        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Write(ReaderWriterLockSlim table)
        {
            table.EnterWriteLock();
            Thread.Sleep(1);
            table.ExitWriteLock();
        }
        foreach (int i in Enumerable.Range(0, 2))
        {
            Start($"hot{i}", () =>
            {
                while (Environment.TickCount64 < end)
                    Write(tables[0]);
                allHeld.SignalAndWait();
                tables[i].EnterWriteLock();
                allHeld.SignalAndWait();
                Write(Note(tables[1 - i]));
            });
        }
    }

    public static void SelfJoin() => Start("self-join", () => Note(Thread.CurrentThread).Join());

    public static void TwoJoins() => Start("two-joins", () =>
    {
        var first = Start("sleeper", () => Thread.Sleep(Note(Hour)));
        var second = Thread.CurrentThread;
        Note(first).Join();
        second.Join();
    });

    /// <summary>A thread that was pulsed must take its monitor back.</summary>
    public static void Pulsed()
    {
        var (inner, outer, waiting) = (new Account(), new Account(), new ManualResetEventSlim());
        Start("pulsed", () =>
        {
            Monitor.Enter(outer);
            Monitor.Enter(inner);
            waiting.Set();
            Monitor.Wait(Note(inner), Hour);
        });
        Start("pulser", () =>
        {
            waiting.Wait();
            Monitor.Enter(inner);
            Monitor.Pulse(inner);
            Monitor.Enter(Note(outer));
        });
    }

    public static void Queue(int length)
    {
        var (account, held) = (new Account(), new ManualResetEventSlim());
        Start("queue-owner", () =>
        {
            Monitor.Enter(account);
            Monitor.Enter(account);
            held.Set();
            Thread.Sleep(Note(Timeout.Infinite));
        });
        held.Wait();
        foreach (int i in Enumerable.Range(0, length))
            Start($"queue{i}", () => Monitor.Enter(Note(account)));
    }

    public static void Abandoned()
    {
        var (account, gate, table) = (new Account(), new Lock(), new ReaderWriterLockSlim());
        var leaver = Start("leaver", () =>
        {
            Monitor.Enter(Note(account));
            gate.Enter();
            table.EnterWriteLock();
        });
        leaver.Join();
        // Its managed id is not given to another while its object lives.
        Kept.Add(leaver);
        Start("abandoned-monitor", () => Monitor.Enter(Note(account)));
        Start("abandoned-lock", () => Note(gate).Enter());
        Start("abandoned-table", () => Note(table).EnterReadLock());
    }

    public static void Ownerless()
    {
        var account = new Account();
        Start("monitor-wait", () =>
        {
            lock (account)
                Monitor.Wait(Note(account));
        });
        Start("semaphore-slim", () => Note(new SemaphoreSlim(0)).Wait());
        Start("event-slim", () => Note(new ManualResetEventSlim()).Wait());
        Start("event-timed", () => Note(new ManualResetEventSlim()).Wait(Hour));
        Start("event", () => Note(new AutoResetEvent(false)).WaitOne());
        Start("countdown", () => Note(new CountdownEvent(1)).Wait());
        Start("task-wait", () => Note(new TaskCompletionSource().Task).Wait());
        Start("task-result", () => _ = Note(new TaskCompletionSource<int>().Task).Result);
        Start("task-awaiter", () => Note(new TaskCompletionSource<int>().Task).GetAwaiter().GetResult());
        Start("collection", () => Note(new BlockingCollection<int>()).Take());
        Start("sleep", () => Thread.Sleep(Note(Hour)));
        Start("native", () => pthread_mutex_lock(Note(HeldNativeMutex())));
    }

    /// <summary>Locks that are held and not waited for, and near misses.</summary>
    public static void Harmless()
    {
        var (thin, gate, first, second) = (new Account(), new Lock(), new Account(), new Lock());
        var (outer, inner) = (new Account(), new Account());
        var allHeld = new Barrier(2);
        var held = new ManualResetEventSlim();
        Start("holder", () =>
        {
            Monitor.Enter(thin);
            Monitor.Enter(thin);
            gate.Enter();
            gate.Enter();
            gate.Enter();
            Note(thin);
            Thread.Sleep(Hour);
            gate.Exit();
        });
        Start("timed0", () =>
        {
            Monitor.Enter(first);
            allHeld.SignalAndWait();
            Note(second).TryEnter(Hour);
        });
        Start("timed1", () =>
        {
            second.Enter();
            allHeld.SignalAndWait();
            Monitor.Enter(Note(first));
        });
        var table = new ReaderWriterLockSlim();
        Start("timed-join", () =>
        {
            table.EnterWriteLock();
            Note(Start("timed-table", () => Note(table).EnterWriteLock())).Join(Hour);
        });
        Start("ordered0", () =>
        {
            lock (outer)
            {
                Monitor.Enter(inner);
                held.Set();
                Thread.Sleep(Note(Hour));
            }
        });
        held.Wait();
        Start("ordered1", () => Monitor.Enter(Note(outer)));
    }

    public static void Starved()
    {
        ThreadPool.SetMinThreads(6, 1);
        ThreadPool.SetMaxThreads(6, 6);
        int started = 0;
        var allStarted = new Barrier(7);
        for (int i = 0; i < 6; i++)
        {
            ExpectNote();
            ThreadPool.QueueUserWorkItem(_ =>
            {
                int number = Interlocked.Increment(ref started);
                Thread.CurrentThread.Name = $"worker{number}";
                allStarted.SignalAndWait();
                if (number <= 4)
                    LoadOrders();
                else
                    LoadPrices();
            });
        }
        allStarted.SignalAndWait();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int LoadOrders() => Note(Task.Factory.StartNew(() => 1, new CancellationTokenSource().Token, TaskCreationOptions.PreferFairness, TaskScheduler.Default)).Result;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void LoadPrices() => Note(Task.Run(async () => await Task.Yield())).Wait();

    /// <summary>A long queue, and workers that compute, sleep, and now and then wait for a task that ends.</summary>
    public static void Busy()
    {
        static void Work(object? _)
        {
            Thread.SpinWait(20_000);
            Thread.Sleep(1);
            ThreadPool.QueueUserWorkItem(Work);
        }
        for (int i = 0; i < 500; i++)
            ThreadPool.QueueUserWorkItem(Work);
    }

    sealed class Stubborn(Account account)
    {
        ~Stubborn()
        {
            Thread.CurrentThread.Name = "finalizer";
            Monitor.Enter(Note(account));
        }
    }

    public static void Finalizer()
    {
        var (account, held) = (new Account(), new ManualResetEventSlim());
        Start("finalizer-owner", () =>
        {
            Monitor.Enter(account);
            held.Set();
            Thread.Sleep(Note(Timeout.Infinite));
        });
        held.Wait();
        ExpectNote();
        Start("litter", () => _ = Enumerable.Range(0, Note(50)).Select(_ => new Stubborn(account)).ToArray()).Join();
        GC.Collect();
    }

    /// <summary>After this the process answers no more.</summary>
    public static void Suspension()
    {
        Start("cooperative", () => LockInCooperativeMode(Note(HeldNativeMutex())));
        Start("collector", () =>
        {
            Thread.Sleep(Note(500));
            GC.Collect();
        });
    }

    public static void Sleepers(int count)
    {
        foreach (int i in Enumerable.Range(0, count))
            Start($"sleeper{i}", () => Note(new SemaphoreSlim(0)).Wait());
    }

    public static void Garbage(int millions)
    {
        for (int i = 0; i < millions * 100; i++)
            Kept.Add(Enumerable.Range(0, 10_000).Select(_ => new Account()).ToArray());
    }
}
